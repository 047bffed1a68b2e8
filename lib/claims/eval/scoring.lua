-- Makes the row of `claims eval` for one SNO: runs the stages, and adds the other scores.

local chirality = require("claims.eval.chirality")
local gold_labels = require("claims.sno.gold_labels")
local json = require("warrant.json")
local lists = require("claims.lists")
local quoting = require("claims.quoting")
local run = require("warrant.run")
local stages = require("claims.stages")
local stance = require("claims.stance")
local support = require("claims.support")
local tasks = require("claims.sno.tasks")
local text = require("warrant.text")
local topology = require("warrant.topology")
local trust = require("claims.sno.trust")
local validate = require("warrant.validate")

local scoring = {}

---Every row has these, as null if they were not measured.
local FIXED_FIELDS = {
  "citation_valid",
  "entailment_score",
  "entailment_pass",
  "semantic_similarity",
  "similarity_pass",
  "paraphrase_accepted",
  "stance",
  "stance_reversed",
}

---Runs the stages in order, up to a gate that fails. One that another asks about runs early, and only once.
---@param case claims.Case
---@return table validation, table<string, boolean> passed, boolean was_stopped
local function run_stages(case)
  local validation, passed, by_name = {}, {}, {}
  for _, stage in ipairs(stages) do
    by_name[stage.name] = stage
  end
  function case.passes(name)
    local stage = by_name[name]
    if stage and passed[name] == nil then
      -- False meanwhile, so that stages which ask about each other come to an end.
      passed[name] = false
      local fields = stage.run(case)
      if type(fields) ~= "table" or type(fields[stage.pass]) ~= "boolean" then
        run.stop(("the stage %s must return a table with true or false in '%s'"):format(name, stage.pass))
      end
      for field, value in pairs(fields) do
        validation[field] = value
      end
      passed[name] = fields[stage.pass]
    end
    return passed[name]
  end
  for _, stage in ipairs(stages) do
    if not case.passes(stage.name) and stage.gate then
      return validation, passed, true
    end
  end
  return validation, passed, false
end

---@param passed table<string, boolean>
---@return boolean strict, boolean overall
local function strict_and_overall(passed)
  local excused, strict, overall = {}, true, true
  for _, stage in ipairs(stages) do
    if stage.excuses and passed[stage.name] then
      excused[stage.excuses] = true
    end
  end
  for _, stage in ipairs(stages) do
    if not stage.excuses and not passed[stage.name] then
      strict, overall = false, overall and excused[stage.name] == true
    end
  end
  return strict, overall
end

---@param entries { score: number? }[]
---@return number?
local function mean_score(entries)
  local sum, count = 0, 0
  for _, entry in ipairs(entries) do
    sum, count = sum + (entry.score or 0), count + (entry.score and 1 or 0)
  end
  return count > 0 and sum / count or nil
end

---The share of the gold rationales that the SNO has word for word, each as one claim.
---@param case claims.Case
---@return number?
local function exact_evidence(case)
  local written = lists.set(lists.map(lists.pluck(support.evidence(case.sno), "text"), text.normalize))
  return mean_score(lists.map(gold_labels.evidence(case.claim, case.corpus), function(piece)
    return { score = written[text.normalize(piece.text)] and 1 or 0 }
  end))
end

---@param completion string
---@param claim claims.Claim
---@param tools { corpus: claims.Corpus, nli: warrant.Nli, embedder: warrant.Embedder }|claims.Tools
---@param variance? warrant.Vector
---@param nearest? claims.NearestTrusted For the novelty critic.
---@return table row
function scoring.row(completion, claim, tools, variance, nearest)
  ---@type claims.Case
  local case = {
    sno = validate.sno(completion),
    claim = claim,
    documents = tasks.documents(claim, tools.corpus),
    corpus = tools.corpus,
    nli = tools.nli,
    embedder = tools.embedder,
  }
  local ids = lists.pluck(case.documents, "id")
  local validation, passed, was_stopped = run_stages(case)
  validation.schema_valid, validation.schema_errors = case.sno.valid, case.sno.errors
  local strict, overall = strict_and_overall(passed)
  validation.stance, validation.stance_reversed = stance.of(case)
  validation.strict_pass = strict and not validation.stance_reversed
  validation.overall_pass = overall and not validation.stance_reversed
  for _, stage in ipairs(stages) do
    validation[stage.pass] = passed[stage.name] == nil and json.null or passed[stage.name]
  end
  for _, field in ipairs(FIXED_FIELDS) do
    validation[field] = validation[field] == nil and json.null or validation[field]
  end
  -- Evidence that failed the gate stays in the mean, which would otherwise be of the sound evidence alone.
  local grounding = (not was_stopped or validate.citations(case.sno, ids).valid) and support.grounding(case)
  local relations = not was_stopped and support.relations(case)
  local shape = topology.analyze({ nodes = case.sno.claims, edges = case.sno.relations })
  -- The critics run even after a gate has failed, since an invented citation has a grounding score too: 0.
  local judged = case.sno.hypothesis and trust.of(trust.subject(case.sno, case.documents, case, nearest, claim.id))
  if judged and validation.stance_reversed == true then
    trust.veto_stance(judged)
  end
  return {
    gold_claim = claim.text,
    doc_ids = ids,
    completion = completion,
    validation = validation,
    grounding = grounding and { score = mean_score(grounding) or json.null, claims = grounding } or json.null,
    relations = relations and { score = mean_score(relations) or json.null, each = relations } or json.null,
    beta1 = #case.sno.claims > 0 and shape.beta1 or json.null,
    cycles = shape.cycles,
    cycles_truncated = shape.cycles_truncated,
    chirality = chirality.of(case, shape.polarity_conflict, variance),
    trust = judged or json.null,
    copied = quoting.copied_from(case.sno.hypothesis or "", case.documents) ~= nil,
    c1_exact_match = text.normalize(case.sno.hypothesis or "") == text.normalize(case.claim.text),
    evidence_exact_match = exact_evidence(case) or json.null,
  }
end

return scoring
