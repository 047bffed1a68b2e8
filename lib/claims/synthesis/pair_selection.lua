---Which pairs `claims synthesize` takes up, and the population that they come from.

local fs = require("warrant.fs")
local intake = require("warrant.intake")
local json = require("warrant.json")
local opposition = require("claims.synthesis.pairs.opposition")
local population = require("claims.sno.population")
local quoting = require("claims.quoting")
local reading = require("claims.antagonist.reading")
local row_fields = require("claims.datasets.row_fields")
local run = require("warrant.run")
local stored_runs = require("claims.eval.stored_runs")

local pair_selection = {}

local STAGE = "claims-pairs"

---@param path? string
---@return warrant.StoredRun? # The run that wrote these pairs, or with no path the latest.
local function run_of(path)
  if not path then
    return run.latest(STAGE) or run.stop("there are no pairs here: run `warrant claims pairs` first, or give --pairs")
  end
  for _, stored in ipairs(run.list(STAGE)) do
    if stored.manifest.status == "complete" and fs.is_same(stored.manifest.payload.output, path) then
      return run.find(stored.id)
    end
  end
end

---@param flags table
---@return { pairs: string, input: string, corpus: string }
function pair_selection.files(flags)
  local stored = not (flags.pairs and flags.input and flags.corpus) and run_of(flags.pairs) or nil
  local files = { pairs = flags.pairs or stored and stored.manifest.payload.output }
  for _, key in ipairs({ "input", "corpus" }) do
    files[key] = flags[key]
      or stored and stored_runs.unchanged_input(stored, stored.manifest.payload[key])
      or run.stop(("give --%s: the one behind these pairs is unknown, or has changed"):format(key))
  end
  return files
end

---The sentences that both parents quote, else those that either does. One that the document lacks cannot be asked for.
---@param shared claims.Shared
---@param parents claims.Member[]
---@param document claims.Document
---@return string[]
local function to_keep(shared, parents, document)
  local first, second =
    opposition.sentences_from(parents[1], document.id), opposition.sentences_from(parents[2], document.id)
  for _, offered in ipairs({ shared.passages, table.move(second, 1, #second, #first + 1, first) }) do
    local passages = {}
    for _, passage in ipairs(offered) do
      passages[#passages + 1] = quoting.is_quoted(passage, document) and passage or nil
    end
    if #passages > 0 then
      return passages
    end
  end
  return {}
end

---@param pair table
---@param parents claims.Member[]
---@param shared claims.Shared[]
---@param corpus claims.Corpus
---@param place string
---@return claims.Reconciliation
local function reconciliation(pair, parents, shared, corpus, place)
  local documents, ids, is_listed = {}, {}, {}
  for _, parent in ipairs(parents) do
    for _, id in ipairs(parent.cited) do
      local document = corpus.by_id[id]
        or run.stop(("%s: %s cites document %s, which is not in %s"):format(place, parent.id, id, corpus.path))
      if not is_listed[id] then
        documents[#documents + 1], ids[#ids + 1], is_listed[id] = document, id, true
      end
    end
  end
  for _, entry in ipairs(shared) do
    entry.passages = to_keep(entry, parents, corpus.by_id[entry.doc_id])
  end
  return {
    id = ("(%s+%s)"):format(parents[1].id, parents[2].id),
    parents = parents,
    shared = shared,
    documents = documents,
    ids = ids,
    by_id = reading.by_id(documents),
    pair = pair,
  }
end

---The pairs that are opposed and entangled enough, in the file's order. Those whose synthesis is in the population
---already, and those of an SNO with its own parent, are passed over.
---@param path string
---@param members claims.Member[]
---@param corpus claims.Corpus
---@param flags table
---@return claims.Reconciliation[]
function pair_selection.chosen(path, members, corpus, flags)
  local by_id, is_settled, chosen = {}, {}, {}
  ---@param a string|integer
  ---@param b string|integer
  ---@return boolean was_settled
  local function settle(a, b)
    local key = json.encode({ tostring(a), tostring(b) })
    local was = is_settled[key] == true
    is_settled[key], is_settled[json.encode({ tostring(b), tostring(a) })] = true, true
    return was
  end
  for _, member in ipairs(members) do
    local parents = json.type(member.row.parents) == "array" and member.row.parents or {}
    by_id[tostring(member.id)] = member
    if #parents == 2 then
      settle(parents[1], parents[2])
      settle(member.id, parents[1])
      settle(member.id, parents[2])
    end
  end
  for pair, line in intake.rows(path, { "a" }) do
    local place, parents = path .. ":" .. line, {}
    pair.score = intake.number(pair.score, place, "score")
    local score = pair.score or 1
    if pair.a == nil or pair.b == nil then
      run.stop(place .. ": a pair has the ids 'a' and 'b'")
    end
    for position, id in ipairs({ pair.a, pair.b }) do
      parents[position] = by_id[row_fields.id(id, place)]
        or run.stop(("%s: the population has no usable SNO %s"):format(place, id))
    end
    local shared, entanglement = opposition.shared_evidence(parents[1], parents[2])
    local is_worth = #shared > 0 and entanglement >= flags.least_entanglement and score >= flags.least_score
    if is_worth and parents[1] ~= parents[2] and not settle(parents[1].id, parents[2].id) then
      table.insert(chosen, reconciliation(pair, parents, shared, corpus, place))
    end
  end
  return chosen
end

---Both parents and all of theirs, each once, with their scores.
---@param task claims.Reconciliation
---@param judge fun(parent: claims.Member): claims.Trust? For a parent that has none.
---@return table[] lineage, integer generation
function pair_selection.lineage(task, judge)
  local lineage, is_listed, generation = {}, {}, 0
  ---@param entry table
  local function add(entry)
    lineage[#lineage + 1], is_listed[tostring(entry.id)] = not is_listed[tostring(entry.id)] and entry or nil, true
  end
  for _, parent in ipairs(task.parents) do
    local row = parent.row
    local own = math.type(row.generation) and row.generation or 0
    generation = math.max(generation, own + 1)
    add({
      id = parent.id,
      generation = own,
      parents = row.parents,
      hypothesis = parent.text,
      completion = row.completion,
      trust = population.trust_of(parent) or judge(parent),
    })
  end
  for _, parent in ipairs(task.parents) do
    for _, entry in ipairs(json.type(parent.row.lineage) == "array" and parent.row.lineage or {}) do
      if json.type(entry) == "object" then
        add(entry)
      end
    end
  end
  return lineage, generation
end

return pair_selection
