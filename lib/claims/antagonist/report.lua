---Lays out flags for reading, and counts them for the manifest.

local figures = require("warrant.figures")
local json = require("warrant.json")
local text = require("warrant.text")

local report = {}

---@param issue claims.Issue
---@return string[]
local function issue_lines(issue)
  local details = type(issue.details) == "table" and issue.details or { message = issue.details }
  ---@cast details table
  local message = details.message or next(details) and json.encode(details)
  local lines = { figures.line("  ", issue.issue_type .. (message and ": " .. tostring(message) or "")) }
  for _, quote in ipairs(type(details.quotes) == "table" and details.quotes or {}) do
    local is_sourced = type(quote) == "table" and quote.source
    table.insert(lines, figures.line(is_sourced and ("    %s: "):format(quote.source) or "    ", quote.text or quote))
  end
  return lines
end

---A flagged row: its hypothesis, then each issue with its evidence.
---@param row table
---@return string?
function report.flag(row)
  if #row.issues == 0 then
    return nil
  end
  local lines = { figures.line(("%-6s [%s] "):format(row.severity, row.id), row.hypothesis or "(no hypothesis)") }
  for _, issue in ipairs(row.issues) do
    table.insert(lines, table.concat(issue_lines(issue), "\n"))
  end
  return table.concat(lines, "\n") .. "\n"
end

---Thinker's summary. A row counts once for each type of issue that it has.
---@param flags table[]
---@param rows { is_measured: boolean, error?: string }[] All rows, flagged or not.
---@return table
function report.summary(flags, rows)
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
    total_records = #rows,
    unmeasured_records = unmeasured,
    failed_records = failed,
    flagged_records = #flags,
    severity_breakdown = severities,
    issue_breakdown = types,
    flag_telemetry = telemetry,
  }
end

---@param summary table
---@param rates { name: string, estimate: warrant.Estimate }[]
---@return string
function report.overview(summary, rates)
  local severities, types, shares = summary.severity_breakdown, {}, {}
  for name, count in pairs(summary.issue_breakdown) do
    table.insert(types, { name, count })
  end
  table.sort(types, function(a, b)
    return a[2] > b[2] or a[2] == b[2] and a[1] < b[1]
  end)
  for position, rate in ipairs(rates) do
    shares[position] = { rate.name, figures.estimate(rate.estimate) }
  end
  local unmeasured = summary.unmeasured_records
  return ("%d of %d rows are flagged: %d HIGH, %d MEDIUM, %d LOW\n%s%s\n%s%s"):format(
    summary.flagged_records,
    summary.total_records,
    severities.HIGH,
    severities.MEDIUM,
    severities.LOW,
    summary.failed_records > 0
        and ("%d could not be judged, and count as flagged in the rates\n"):format(summary.failed_records)
      or "",
    unmeasured > 0 and ("%d have no completion, and are in no flag rate\n"):format(unmeasured) or "",
    #types > 0 and text.columns({ { "issue", "rows" }, table.unpack(types) }) .. "\n" or "",
    text.columns({ { "metric", "value (95% interval)" }, table.unpack(shares) })
  )
end

return report
