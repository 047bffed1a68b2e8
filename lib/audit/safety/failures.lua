-- Formats a turn's failures as one line.

local redaction = require("audit.safety.redaction")
local verdict = require("audit.safety.verdict")

local failures = {}

---Failures with the same message are named together.
---@param list { stage: string, message: string }[]
---@return string
function failures.summary(list)
  local messages, stages = {}, {}
  for _, failure in ipairs(list) do
    local known = stages[failure.message]
    messages[#messages + 1] = not known and failure.message or nil
    stages[failure.message] = known and known .. ", " .. failure.stage or failure.stage
  end
  for position, message in ipairs(messages) do
    messages[position] = ("%s: %s"):format(stages[message], message)
  end
  return table.concat(messages, "; ")
end

---A cocoon's `reason_for_fallback`, without what it quotes of a withheld answer.
---@param v3 table
---@return any reason `json.null` if nothing failed.
function failures.redacted_summary(v3)
  if not verdict.has_withheld_text(v3) or type(v3.failures) ~= "table" or #v3.failures == 0 then
    return v3.reason_for_fallback
  end
  local censored = {}
  for position, failure in ipairs(v3.failures) do
    local fields = type(failure) == "table" and failure or {}
    censored[position] = { stage = tostring(fields.stage), message = redaction.redact(tostring(fields.message), v3) }
  end
  return failures.summary(censored)
end

return failures
