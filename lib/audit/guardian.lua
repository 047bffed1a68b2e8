---Stage 5, first half: the safety check. The judge model gives the answer a verdict: `pass` shows it, `flag` shows it
---with a warning, and `block` withholds it. An answer that gets no verdict, because the judge failed, is withheld too.

local schema = require("audit.schema")

---@class audit.stage.guardian : audit.Stage
local guardian =
  { name = "guardian", returns = { "guardian_safety_status", "guardian_trust_calibration", "safety_notes" } }

---Returns the verdict as `guardian_safety_status`, how far a reader can trust the answer as
---`guardian_trust_calibration`, and `safety_notes`. All are null if there is no verdict.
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
