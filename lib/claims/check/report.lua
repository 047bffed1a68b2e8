-- Formats a verdict of `claims check` for the terminal.

local figures = require("warrant.figures")

local report = {}

local VERBS = { SUPPORT = "supports it", CONTRADICT = "contradicts it" }

local line = figures.line

---@param finding claims.Finding
---@return string
local function outcome(finding)
  if not finding.entailment then
    return "has no text"
  end
  return ("%s (entailment %.2f%s%s%s)"):format(
    VERBS[finding.label] or "does not settle it",
    finding.entailment,
    finding.contradiction and (", contradiction %.2f"):format(finding.contradiction) or "",
    finding.windows > 1 and (", best of %d windows"):format(finding.windows) or "",
    finding.truncated and ", text was cut" or ""
  )
end

---A claim's verdict, then each document with the sentences behind its label.
---@param row claims.Checked|{ id: any }
---@return string
function report.verdict(row)
  local lines = { line(("%s  [%s] "):format(row.verdict, row.place or row.id), row.claim) }
  local noun = row.source == "retrieved" and "retrieved document" or "document"
  for _, finding in ipairs(row.documents) do
    table.insert(lines, line("  ", ("%s %s"):format(finding.file or noun .. " " .. finding.doc_id, outcome(finding))))
    -- In a long file the reader could not find the nearest passage alone.
    for _, quote in ipairs(finding.label and finding.quotes or { finding.file and finding.quotes[1] or nil }) do
      local place = quote.page and "page " .. quote.page or quote.line and "line " .. quote.line or quote.index
      table.insert(lines, line(("    %s%s: "):format(finding.label and "" or "nearest, ", place), quote.text))
    end
  end
  if row.together and row.together.label == "SUPPORT" then
    table.insert(lines, ("  together they support it (entailment %.2f)"):format(row.together.entailment))
    for _, quote in ipairs(row.together.quotes) do
      table.insert(lines, line("    ", quote.text))
    end
  elseif #row.documents == 0 then
    table.insert(lines, "  no document shares a word with it")
  end
  return table.concat(lines, "\n") .. "\n"
end

return report
