---Flags a completion that is not a valid SNO (a model's structured argument), or is only part of one.

local support = require("claims.support")

---@type claims.Rule
return function(row, sno)
  if not row.completion then
    return nil
  end
  local fault, lines = sno.errors[1], {}
  if fault then
    for line in (row.completion .. "\n"):gmatch("(.-)\n") do
      table.insert(lines, line)
    end
    local quotes = { lines[fault.line] and { source = "line " .. fault.line, text = lines[fault.line] } }
    local details = { message = fault.message, quotes = quotes }
    return { issue_type = "SCHEMA_INVALID", severity = sno.hypothesis and "MEDIUM" or "HIGH", details = details }
  elseif row.truncated or #sno.relations == 0 and #support.evidence(sno) > 0 then
    local message = row.truncated and "it was cut off at the token limit" or "its evidence has no relation to c1"
    return { issue_type = "INCOMPLETE", severity = "LOW", details = { message = message } }
  end
end
