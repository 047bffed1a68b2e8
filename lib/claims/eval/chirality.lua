-- Chirality: how far an SNO is from its gold claim, in wording, in evidence and in polarity.

local gold_labels = require("claims.sno.gold_labels")
local json = require("warrant.json")
local metrics = require("warrant.metrics")
local task = require("warrant.task")
local validate = require("warrant.validate")

local chirality = {}

chirality.weights = { distance = 0.6, missed_evidence = 0.2, conflict = 0.25 }

---Fewer claims than this give no usable variance.
chirality.fewest_claims = 20

---Of each dimension, over the embeddings of a whole claims file.
---@param claims claims.Claim[]
---@param embedder warrant.Embedder
---@return warrant.Vector?
function chirality.variance(claims, embedder)
  if #claims < chirality.fewest_claims then
    return nil
  end
  return metrics.variance(task.map(claims, function(claim)
    return embedder:embed(claim.text)
  end))
end

---@param case claims.Case
---@param has_conflict boolean
---@param variance? warrant.Vector
---@return table
function chirality.of(case, has_conflict, variance)
  local gold_ids, hypothesis = gold_labels.document_ids(case.claim), case.sno.hypothesis
  local overlap = validate.citations(case.sno, #gold_ids > 0 and gold_ids or case.claim.cited).citation_recall
  local distance = variance
    and hypothesis
    and metrics.fisher_rao(case.embedder:embed(hypothesis), case.embedder:embed(case.claim.text), variance)
  local weights, score = chirality.weights, nil
  if distance and overlap then
    score = weights.distance * distance / (distance + 1) + weights.missed_evidence * (1 - overlap)
    score = math.min(1, score + (has_conflict and weights.conflict or 0))
  end
  return {
    score = score or json.null,
    fisher_rao_distance = distance or json.null,
    evidence_overlap = overlap or json.null,
    polarity_conflict = has_conflict,
  }
end

return chirality
