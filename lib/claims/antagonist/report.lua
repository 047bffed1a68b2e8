-- Formats the flagged rows of `claims antagonist`, and its totals, for the terminal.

local figures = require("warrant.figures")
local json = require("warrant.json")
local lists = require("claims.lists")
local summary = require("claims.antagonist.summary")
local text = require("warrant.text")

local report = {}

---@param issue claims.Issue
---@return string[]
local function issue_lines(issue)
  local details = type(issue.details) == "table" and issue.details or { message = issue.details }
  ---@cast details table
  local message = details.shown or details.message or next(details) and json.encode(details)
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

---@param counts table What `summary.of` gave.
---@param rows table[]
---@return string
function report.overview(counts, rows)
  local severities, types, shares = counts.severity_breakdown, {}, {}
  for name, count in pairs(counts.issue_breakdown) do
    table.insert(types, { name, count })
  end
  table.sort(types, function(a, b)
    return a[2] > b[2] or a[2] == b[2] and a[1] < b[1]
  end)
  for position, name in ipairs(summary.rate_order) do
    shares[position] = { name, figures.estimate(summary.rates[name]:over(rows, { group = "claim_id" })) }
  end
  local unmeasured = counts.unmeasured_records
  local partly = lists.filter(rows, function(row)
    return row.unmeasured_rules
  end)
  local skipped = partly[1] and table.concat(partly[1].unmeasured_rules, ", ")
  return ("%d of %d rows are flagged: %d HIGH, %d MEDIUM, %d LOW\n%s%s%s\n%s%s"):format(
    counts.flagged_records,
    counts.total_records,
    severities.HIGH,
    severities.MEDIUM,
    severities.LOW,
    counts.failed_records > 0
        and ("%d could not be judged, and count as flagged in the rates\n"):format(counts.failed_records)
      or "",
    unmeasured > 0 and ("%d have no completion, so the rates leave them out\n"):format(unmeasured) or "",
    skipped and ("%d were not checked by every rule; the first lacks %s\n"):format(#partly, skipped) or "",
    #types > 0 and text.columns({ { "issue", "rows" }, table.unpack(types) }) .. "\n" or "",
    text.columns({ { "metric", "value (95% interval)" }, table.unpack(shares) })
  )
end

return report
