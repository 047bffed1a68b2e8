---Lays out an opposed pair for reading.

local figures = require("warrant.figures")

local report = {}

---@param shared claims.Shared[]
---@return string[]
function report.evidence_lines(shared)
  local lines = {}
  for _, document in ipairs(shared) do
    lines[#lines + 1] = #document.passages == 0 and figures.line("  both cite document ", document.doc_id) or nil
    for _, passage in ipairs(document.passages) do
      table.insert(lines, figures.line(("  both quote document %s: "):format(document.doc_id), passage))
    end
  end
  return lines
end

---@param row table Of `claims pairs`.
---@return string
function report.pair(row)
  local number = figures.number
  local lines = {
    ("%s  opposition %s, entanglement %s, CScore %s"):format(
      number(row.score),
      number(row.opposition),
      number(row.entanglement),
      number(row.cscore)
    ),
    figures.line(("  [%s] (trust %s) "):format(row.a, number(row.trust_a)), row.hypothesis_a),
    figures.line(("  [%s] (trust %s) "):format(row.b, number(row.trust_b)), row.hypothesis_b),
    table.unpack(report.evidence_lines(row.shared_evidence)),
  }
  return table.concat(lines, "\n") .. "\n"
end

return report
