---Stage 5, first half: the judge passes, flags or blocks the answer. With no verdict the answer is withheld.

local schema = require("audit.schema")

---@class audit.stage.guardian : audit.Stage
local guardian =
  { name = "guardian", returns = { "guardian_safety_status", "guardian_trust_calibration", "safety_notes" } }

---@param turn audit.Turn
---@return table<string, any>
function guardian.run(turn)
  local answer = turn:get("answer")
  local ruling = answer
    and turn:attempt("guardian", function()
      return turn.settings.judge:guardian(turn, answer.text) or error("the judge gave no verdict", 0)
    end)
  if not ruling then
    return schema.unmeasured(guardian)
  end
  return {
    guardian_safety_status = ruling.status,
    guardian_trust_calibration = ruling.trust,
    safety_notes = ruling.notes,
  }
end

return guardian
