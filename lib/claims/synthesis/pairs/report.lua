-- Prints the most opposed pairs.

local figures = require("warrant.figures")

local report = {}

local LEAST_PRINTED_SCORE = 0.2

---@param shared claims.SharedEvidence[]
---@return string[]
local function evidence_lines(shared)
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
local function pair_text(row)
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
    table.unpack(evidence_lines(row.shared_evidence)),
  }
  return table.concat(lines, "\n") .. "\n"
end

---@param ranked table[]
---@param count integer
function report.print_top(ranked, count)
  for rank = 1, math.min(count, #ranked) do
    if ranked[rank].score < LEAST_PRINTED_SCORE then
      print(("No %spair scores %s or more.\n"):format(rank > 1 and "further " or "", LEAST_PRINTED_SCORE))
      break
    end
    print(pair_text(ranked[rank]))
  end
end

return report
