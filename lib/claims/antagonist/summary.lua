-- The figures of `claims antagonist`: its rates, and the counts that go into the manifest.

local antagonist = require("claims.antagonist")
local json = require("warrant.json")
local metrics = require("warrant.metrics")

local summary = {}

---Rows with no completion are left out of the rate, since counting only the flagged ones would inflate it. An unflagged
---row whose documents are missing is unmeasured.
---@param holds fun(row: table): boolean
---@return warrant.Metric
local function share(holds)
  return metrics.mean(function(row)
    local is_flagged = holds(row)
    if is_flagged or not row.lacks_documents then
      return is_flagged
    end
  end, { better = "lower", where = "is_measured" })
end

summary.rates = {
  action_rate = share(function(row)
    return antagonist.needs_action(row.severity)
  end),
  flag_rate = share(function(row)
    return #row.issues > 0
  end),
  high_rate = share(function(row)
    return row.severity == "HIGH"
  end),
  failed_generation_rate = metrics.mean("generation_failed", { better = "lower" }),
}
summary.rate_order = { "action_rate", "flag_rate", "high_rate", "failed_generation_rate" }

---The evaluation's scores, which are copied into the antagonist's row.
---@param row table
---@return table
function summary.evaluation_metrics(row)
  local chirality = type(row.chirality) == "table" and row.chirality or {}
  local validation = type(row.validation) == "table" and row.validation or {}
  return {
    chirality_score = chirality.score or json.null,
    fisher_rao_distance = chirality.fisher_rao_distance or json.null,
    evidence_overlap = chirality.evidence_overlap or json.null,
    polarity_conflict = chirality.polarity_conflict == nil and json.null or chirality.polarity_conflict,
    entailment_score = validation.entailment_score or json.null,
    beta1 = row.beta1 or json.null,
  }
end

---The summary, in the format of the Python tool Thinker. A row counts once for each type of issue that it has.
---@param flags table[]
---@param rows { is_measured: boolean, error?: string }[] All rows, flagged or not.
---@return table
function summary.of(flags, rows)
  local severities, types = { HIGH = 0, MEDIUM = 0, LOW = 0 }, json.object()
  local telemetry, unmeasured, failed = {}, 0, 0
  for _, row in ipairs(rows) do
    unmeasured, failed = unmeasured + (row.is_measured and 0 or 1), failed + (row.error and 1 or 0)
  end
  for position, flag in ipairs(flags) do
    local seen, issues = {}, {}
    severities[flag.severity] = severities[flag.severity] + 1
    for _, issue in ipairs(flag.issues) do
      types[issue.issue_type] = (types[issue.issue_type] or 0) + (seen[issue.issue_type] and 0 or 1)
      seen[issue.issue_type] = true
      table.insert(issues, { issue_type = issue.issue_type })
    end
    telemetry[position] = {
      claim_id = flag.claim_id,
      severity = flag.severity,
      issues = issues,
      metrics = flag.metrics,
      timestamp = flag.timestamp,
    }
  end
  return {
    flag_rate = summary.rates.flag_rate:over(rows).value or json.null,
    total_records = #rows,
    unmeasured_records = unmeasured,
    failed_records = failed,
    flagged_records = #flags,
    severity_breakdown = severities,
    issue_breakdown = types,
    flag_telemetry = telemetry,
  }
end

return summary
