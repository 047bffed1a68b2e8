---Stage 8: scores how complete the turn's record is, from 0 to 1. The score says nothing about whether the answer is
---right.

local json = require("warrant.json")

---@class audit.stage.integrity : audit.Stage
local integrity =
  { name = "integrity", returns = { "cocoon_integrity", "cocoon_integrity_score", "integrity_factors" } }

---The least scores of a `complete` and of a `partial` record. Below that it is `failed`.
local COMPLETE, PARTIAL = 0.8, 0.4
---The score for each `execution_path`, which `audit.build` sets.
local PATHS = { forge_full = 1, adapter_lightweight = 0.6, recovery_mode = 0.3 }
---The score for each risk of echo, and what a collapse multiplies it by. `audit.echo` finds both.
local ECHO_RISKS, ON_COLLAPSE = { low = 1, unknown = 0.7, medium = 0.5, high = 0 }, 0.3

---The fields that a record needs.
local BASIC_FIELDS = [[
  cocoon_id timestamp query user_response_text full_response_hash execution_path model_inference_invoked
  orchestrator_trace_id runtime_version active_perspectives dominant_perspective echo_risk
  eta_score aegis_framework_scores aegis_dominant_framework guardian_safety_status guardian_trust_calibration
  nexus_risk_level nexus_confidence intent_vector ]]
local SYNTHESIS_FIELDS = [[
  epsilon_value gamma_coherence psi_r pairwise_tensions
  synthesis_convergences synthesis_divergences synthesis_tradeoffs ]]
local REQUIRED = { adapter_lightweight = BASIC_FIELDS, forge_full = BASIC_FIELDS .. SYNTHESIS_FIELDS }
local REQUIRED_OTHERWISE = REQUIRED.forge_full .. "reason_for_fallback"
local METRICS = "eta_score epsilon_value gamma_coherence psi_r pairwise_tensions"

---The share of these fields that have a value. An empty list counts as one only for the synthesis, where it is a
---finding.
---@param v3 table
---@param names string Field names, with spaces between them.
---@return number share, string remark
local function share_present(v3, names)
  local missing, count = {}, 0
  for name in names:gmatch("%S+") do
    local value = v3[name]
    local is_empty = value == "" or type(value) == "table" and not next(value) and not name:find("^synthesis_")
    missing[#missing + 1], count = (value == nil or value == json.null or is_empty) and name or nil, count + 1
  end
  local without = #missing > 0 and "; without " .. table.concat(missing, ", ") or ""
  return (count - #missing) / count, ("%d of %d%s"):format(count - #missing, count, without)
end

---The parts of the score. Each has a `name`, a `weight`, and a function `of` that gives a score from 0 to 1 and a
---remark.
---@type { name: string, weight: number, of: fun(v3: table): number, string }[]
integrity.factors = {
  {
    name = "required_fields",
    weight = 0.35,
    of = function(v3)
      return share_present(v3, REQUIRED[v3.execution_path] or REQUIRED_OTHERWISE)
    end,
  },
  {
    name = "execution_path",
    weight = 0.20,
    of = function(v3)
      return PATHS[v3.execution_path] or 0, type(v3.execution_path) == "string" and v3.execution_path or "unknown"
    end,
  },
  {
    name = "perspectives",
    weight = 0.15,
    of = function(v3)
      local count = type(v3.active_perspectives) == "table" and #v3.active_perspectives or 0
      return math.min(1, count / 3), ("%d, where 3 score fully"):format(count)
    end,
  },
  {
    name = "metrics",
    weight = 0.20,
    of = function(v3)
      return share_present(v3, METRICS)
    end,
  },
  {
    name = "echo",
    weight = 0.10,
    of = function(v3)
      local risk, has_collapsed =
        ECHO_RISKS[v3.echo_risk] and v3.echo_risk or "unknown", v3.perspective_collapse_detected == true
      return ECHO_RISKS[risk] * (has_collapsed and ON_COLLAPSE or 1),
        risk .. (has_collapsed and ", with collapse" or "")
    end,
  },
}

---Scores the main block (`v3`) of a record, which may come from another tool.
---@param v3 table
---@return table<string, any>
function integrity.of(v3)
  local factors, score = {}, 0
  for _, factor in ipairs(integrity.factors) do
    local share, remark = factor.of(v3)
    factors[factor.name], score =
      { weight = factor.weight, score = share, remark = remark }, score + factor.weight * share
  end
  score = math.floor(score * 1e4 + 0.5) / 1e4
  local has_failed = score < PARTIAL or v3.echo_risk == "high" or v3.perspective_collapse_detected == true
  local is_complete = score >= COMPLETE and v3.execution_path ~= "recovery_mode"
  return {
    cocoon_integrity = has_failed and "failed" or is_complete and "complete" or "partial",
    cocoon_integrity_score = score,
    integrity_factors = factors,
  }
end

---Returns the status `cocoon_integrity`, `cocoon_integrity_score` and `integrity_factors`. A high risk of echo or a
---collapse makes the status `failed`, whatever the score.
---@param turn audit.Turn
---@return table<string, any>
function integrity.run(turn)
  return integrity.of(turn.v3)
end

return integrity
