-- What `claims eval` prints: a line for each sample, and the metrics.
-- A rate is over all rows, so a failed generation or a skipped stage counts against it.
-- A mean is over those that have it.

local figures = require("warrant.figures")
local json = require("warrant.json")
local metrics = require("warrant.metrics")
local stages = require("claims.stages")
local trust = require("claims.sno.trust")

local summary = {}

---The shipped stages' metrics, which are null if their stage is dropped.
local FIXED_METRICS = {
  "citation_accuracy_rate",
  "entailment_pass_rate",
  "mean_entailment_score",
  "mean_semantic_similarity",
  "paraphrase_acceptance_rate",
  "semantic_similarity_rate",
}

---@param field string
---@return warrant.Metric
local function pass_rate(field)
  return metrics.mean(function(row)
    return row.validation ~= nil and row.validation[field] == true
  end)
end

---Whether a completion ran out of tokens is known only if a model wrote it here, or its file says so.
---@param row table
---@return boolean
local function has_known_ending(row)
  return row.truncated ~= json.null
end

---@return boolean
local function never()
  return false
end

---@return table<string, warrant.Metric>
function summary.metrics()
  local all = {
    strict_pass_rate = pass_rate("strict_pass"),
    overall_pass_rate = pass_rate("overall_pass"),
    schema_compliance_rate = pass_rate("schema_valid"),
    copy_rate = metrics.mean("copied", { better = "lower" }),
    truncated_rate = metrics.mean("truncated", { better = "lower", where = has_known_ending }),
    failure_rate = metrics.mean(function(row)
      return row.error ~= nil
    end, { better = "lower" }),
    reversed_stance_rate = metrics.mean("validation.stance_reversed", { better = "lower", where = "is_labelled" }),
    mean_grounding = metrics.mean("grounding.score"),
    mean_relation_score = metrics.mean("relations.score"),
    mean_trust = metrics.mean("trust.score"),
    trust_pass_rate = metrics.mean(function(row)
      return type(row.trust) == "table" and row.trust.passes == true
    end),
    mean_beta1 = metrics.mean("beta1", { better = "lower" }),
    mean_chirality_score = metrics.mean("chirality.score", { better = "lower" }),
    mean_fisher_rao_distance = metrics.mean("chirality.fisher_rao_distance", { better = "lower" }),
    c1_exact_match_rate_LEGACY = metrics.mean("c1_exact_match"),
    evidence_exact_match_avg_LEGACY = metrics.mean("evidence_exact_match", { where = "is_labelled" }),
  }
  for _, name in ipairs(trust.critics) do
    all[("mean_%s_critic"):format(name)] = metrics.mean(("trust.critics.%s.score"):format(name))
  end
  for _, name in ipairs(FIXED_METRICS) do
    all[name] = metrics.mean(never, { where = never })
  end
  for _, stage in ipairs(stages) do
    all[stage.rate or (stage.name .. "_pass_rate")] = pass_rate(stage.pass)
    for name, field in pairs(stage.means or {}) do
      all[name] = metrics.mean("validation." .. field)
    end
  end
  return all
end

---@param row table
---@return string
function summary.line(row)
  local validation, notes, number = row.validation, {}, figures.number
  notes[#notes + 1] = not validation.schema_valid and "schema" or nil
  for _, stage in ipairs(stages) do
    notes[#notes + 1] = validation[stage.pass] == false and not stage.excuses and stage.name or nil
  end
  notes[#notes + 1] = validation.stance_reversed == true and "stance" or nil
  local unsupported = (validation.unsupported_evidence or {})[1]
  return ("%-7s [%s] trust %s, entailment %s, similarity %s, beta1 %s, chirality %s, distance %s%s%s%s%s"):format(
    validation.strict_pass and "PASS" or validation.overall_pass and "LENIENT" or "FAIL",
    row.id,
    number(type(row.trust) == "table" and row.trust.score),
    number(validation.entailment_score),
    number(validation.semantic_similarity),
    math.type(row.beta1) and row.beta1 or "-",
    number(row.chirality.score),
    number(row.chirality.fisher_rao_distance),
    #notes > 0 and "; fails " .. table.concat(notes, ", ") or "",
    row.copied and "; copied" or "",
    row.truncated == true and "; cut off" or "",
    unsupported and "\n        " .. unsupported.message or ""
  )
end

return summary
