-- Finds the input files of `claims synthesize`, and chooses the pairs to reconcile.

local fs = require("warrant.fs")
local intake = require("warrant.intake")
local json = require("warrant.json")
local lists = require("claims.lists")
local opposition = require("claims.synthesis.pairs.opposition")
local quoting = require("claims.quoting")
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
      or run.stop(("give --%s: the file that these pairs were made from is unknown, or has changed"):format(key))
  end
  return files
end

---The sentences that both parents quote, else those that either does. One that the document lacks cannot be asked for.
---@param shared claims.SharedEvidence
---@param parents claims.Member[]
---@param document claims.Document
---@return string[]
local function passages_to_keep(shared, parents, document)
  local first, second =
    opposition.sentences_from(parents[1], document.id), opposition.sentences_from(parents[2], document.id)
  for _, offered in ipairs({ shared.passages, table.move(second, 1, #second, #first + 1, first) }) do
    local passages = lists.filter(offered, function(passage)
      return quoting.is_quoted(passage, document)
    end)
    if #passages > 0 then
      return passages
    end
  end
  return {}
end

---@param pair table
---@param parents claims.Member[]
---@param shared claims.SharedEvidence[]
---@param corpus claims.Corpus
---@param place string
---@return claims.SynthesisTask
local function synthesis_task(pair, parents, shared, corpus, place)
  local documents = {}
  for _, parent in ipairs(parents) do
    for _, id in ipairs(parent.cited) do
      documents[#documents + 1] = corpus.by_id[id]
        or run.stop(("%s: %s cites document %s, which is not in %s"):format(place, parent.id, id, corpus.path))
    end
  end
  for _, entry in ipairs(shared) do
    entry.passages = passages_to_keep(entry, parents, corpus.by_id[entry.doc_id])
  end
  return {
    id = ("(%s+%s)"):format(parents[1].id, parents[2].id),
    parents = parents,
    shared = shared,
    documents = lists.distinct(documents),
    ids = lists.distinct(parents[1].cited, parents[2].cited),
    by_id = lists.by_id(documents),
    pair = pair,
  }
end

---The pairs that are opposed enough and share enough documents, in the file's order. A pair is skipped if its synthesis
---is already in the population, or if it is an SNO with its own parent.
---@param path string
---@param members claims.Member[]
---@param corpus claims.Corpus
---@param flags table
---@return claims.SynthesisTask[]
function pair_selection.choose(path, members, corpus, flags)
  local by_id, is_done, chosen = {}, {}, {}
  ---@param a string|integer
  ---@param b string|integer
  ---@return boolean was_done
  local function mark_done(a, b)
    local key = json.encode({ tostring(a), tostring(b) })
    local was = is_done[key] == true
    is_done[key], is_done[json.encode({ tostring(b), tostring(a) })] = true, true
    return was
  end
  for _, member in ipairs(members) do
    local parents = json.type(member.row.parents) == "array" and member.row.parents or {}
    by_id[tostring(member.id)] = member
    if #parents == 2 then
      mark_done(parents[1], parents[2])
      mark_done(member.id, parents[1])
      mark_done(member.id, parents[2])
    end
  end
  for pair, line in intake.rows(path, { "a" }) do
    local place, parents = path .. ":" .. line, {}
    pair.score = intake.number(pair.score, place, "score")
    local score = pair.score or 1
    row_fields.expect(pair.a ~= nil and pair.b ~= nil, place, "a pair needs the ids 'a' and 'b'")
    for position, id in ipairs({ pair.a, pair.b }) do
      parents[position] = by_id[row_fields.id(id, place)]
        or run.stop(("%s: the population has no usable SNO %s"):format(place, id))
    end
    local shared, entanglement = opposition.shared_evidence(parents[1], parents[2])
    local qualifies = #shared > 0 and entanglement >= flags.least_entanglement and score >= flags.least_score
    if qualifies and parents[1] ~= parents[2] and not mark_done(parents[1].id, parents[2].id) then
      table.insert(chosen, synthesis_task(pair, parents, shared, corpus, place))
    end
  end
  return chosen
end

return pair_selection
