-- A population is a set of SNOs. This reads one, and finds the trusted hypothesis in it that is nearest to another.

local gate = require("claims.gate")
local json = require("warrant.json")
local lists = require("claims.lists")
local run = require("warrant.run")
local search = require("warrant.search")
local sno_rows = require("claims.sno.sno_rows")
local task = require("warrant.task")
local tasks = require("claims.sno.tasks")
local trust = require("claims.sno.trust")
local validate = require("warrant.validate")

local population = {}

---@alias claims.PopulationTools { corpus?: claims.Corpus, nli: warrant.Nli, embedder: warrant.Embedder }

---@param row table
---@param field string
---@return table
local function object_in(row, field)
  return json.type(row[field]) == "object" and row[field] or {}
end

---A row that was never evaluated has its ids checked here, against its `doc_ids` or else the corpus.
---@param member claims.Member
---@param corpus? claims.Corpus
---@return boolean
local function cites_what_was_given(member, corpus)
  local row = member.row
  local stored = object_in(row, "validation").citation_valid
  if type(stored) == "boolean" then
    return stored
  end
  local is_listed, given = json.type(row.doc_ids) == "array", {}
  for _, id in ipairs(is_listed and row.doc_ids or member.cited) do
    given[#given + 1] = (is_listed or not corpus or corpus.by_id[id]) and tostring(id) or nil
  end
  return validate.citations(member.cited, given).valid
end

---Evidence that no evaluation has checked against its documents is checked here, if they are available.
---@param member claims.Member
---@param tools claims.PopulationTools
---@return boolean
local function passes_the_gate(member, tools)
  if not cites_what_was_given(member, tools.corpus) then
    return false
  end
  local is_checked = object_in(member.row, "validation").unsupported_evidence ~= nil
  local documents = not is_checked and population.documents_of(member, tools.corpus)
  return not documents or gate.check(trust.subject(member.sno, documents, tools)).valid
end

---An SNO that fails the citation gate is left out, since its evidence is unknown.
---@param path string Rows of an evaluation, or of `{id, completion}`.
---@param tools claims.PopulationTools|claims.Tools
---@return claims.Member[] members, table<string, integer> left_out By reason.
function population.read(path, tools)
  local members, left_out = {}, { no_hypothesis = 0, failed_citation_gate = 0 }
  local all = task.map(sno_rows.read_population(path), function(row)
    local sno = validate.sno(type(row.completion) == "string" and row.completion or "")
    local cited = validate.citations(sno, {}).cited_ids
    local member = { id = row.id, row = row, sno = sno, text = sno.hypothesis, cited = cited }
    local why_not = not sno.hypothesis and "no_hypothesis"
      or not passes_the_gate(member, tools) and "failed_citation_gate"
    return { member = member, why_not = why_not }
  end)
  for _, entry in ipairs(all) do
    if entry.why_not then
      left_out[entry.why_not] = left_out[entry.why_not] + 1
    else
      table.insert(members, entry.member)
    end
  end
  if left_out.no_hypothesis + left_out.failed_citation_gate > 0 then
    local form = "some rows of %s are left out: %d with no hypothesis, and %d that fail the citation gate"
    run.warn(form:format(path, left_out.no_hypothesis, left_out.failed_citation_gate))
  end
  return members, left_out
end

---@param member claims.Member
---@return claims.Trust? # As its row has it. Thinker's rows have none.
function population.trust_of(member)
  local stored = object_in(member.row, "trust")
  local has_critics = next(object_in(stored, "critics")) ~= nil
  return has_critics and json.type(stored.vetoes) == "array" and stored or nil
end

---@param member claims.Member
---@param corpus? claims.Corpus
---@return claims.Document[]? # Those that it cites. Nil unless the corpus has them all.
function population.documents_of(member, corpus)
  local documents = lists.map(member.cited, function(id)
    return corpus and corpus.by_id[id]
  end)
  return #documents == #member.cited and documents or nil
end

---@alias claims.NearestTrusted fun(hypothesis: string, own_id?: string|integer): claims.Neighbour?

---@param trusted { id: string|integer, text: string }[]
---@param embedder warrant.Embedder
---@return claims.NearestTrusted
function population.nearest_among(trusted, embedder)
  local index = search.vectors(task.map(trusted, function(entry)
    return embedder:embed(entry.text)
  end))
  return function(hypothesis, own_id)
    for _, hit in ipairs(#trusted > 0 and index:search(embedder:embed(hypothesis), 2) or {}) do
      local entry = trusted[hit.index]
      if own_id == nil or tostring(entry.id) ~= tostring(own_id) then
        return { id = entry.id, text = entry.text, distance = 1 - hit.score }
      end
    end
  end
end

---@param members claims.Member[]
---@return claims.Member[] # Those that the critics pass, and those that were never judged.
function population.trusted(members)
  return lists.filter(members, function(member)
    local judged = population.trust_of(member)
    return not judged or trust.passes_unlabelled(judged)
  end)
end

---@param claims claims.Claim[]
---@return claims.Claim[] # Those that people found supported, and never refuted.
function population.supported(claims)
  return lists.filter(claims, tasks.all.extract.uses)
end

return population
