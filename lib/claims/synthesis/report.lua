-- Formats a synthesis for reading: the two hypotheses, the result and its evidence.

local figures = require("warrant.figures")
local support = require("claims.support")
local validate = require("warrant.validate")

local report = {}

---@param row table Of `claims synthesize`.
---@return string
function report.synthesis(row)
  local rounds = ("%d round%s"):format(#row.rounds, #row.rounds == 1 and "" or "s")
  local lines = { ("%s %s after %s"):format(row.accepted and "ACCEPTED" or "ARCHIVED", row.id, rounds) }
  for position = 1, 2 do
    local parent = row.lineage[position]
    table.insert(lines, figures.line(("  [%s] "):format(parent.id), parent.hypothesis))
  end
  table.insert(lines, figures.line(row.accepted and "  => " or "  nearest: ", row.hypothesis or "(no hypothesis)"))
  for _, piece in ipairs(row.accepted and support.evidence(validate.sno(row.completion)) or {}) do
    table.insert(lines, figures.line(("     document %s: "):format(piece.document), piece.text))
  end
  lines[#lines + 1] = row.duplicate_of
      and figures.line("  not in the population, as it is the same as ", row.duplicate_of)
    or nil
  lines[#lines + 1] = row.trust and figures.line("  trust ", row.trust.explanation) or nil
  for _, finding in ipairs(row.findings) do
    lines[#lines + 1] = finding.source ~= "trust" and figures.line(("  %s: "):format(finding.source), finding.message)
      or nil
  end
  for _, issue in ipairs(row.accepted and row.issues or {}) do
    local message = type(issue.details) == "table" and issue.details.message or issue.issue_type
    table.insert(lines, figures.line("  remark: ", message))
  end
  return table.concat(lines, "\n") .. "\n"
end

---The accepted ones first.
---@param rows table[]
---@return string
function report.all(rows)
  local parts = {}
  for _, wanted in ipairs({ true, false }) do
    for _, row in ipairs(rows) do
      parts[#parts + 1] = row.accepted == wanted and report.synthesis(row) or nil
    end
  end
  for _, row in ipairs(rows) do
    parts[#parts + 1] = row.error and figures.line(("FAILED %s: "):format(row.id), row.error) .. "\n" or nil
  end
  return table.concat(parts, "\n")
end

return report
