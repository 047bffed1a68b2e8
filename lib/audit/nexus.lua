---Stage 5, second half: the judge reads what the question is after. That is recorded, and withholds nothing.

local schema = require("audit.schema")

---@class audit.stage.nexus : audit.Stage
local nexus = { name = "nexus", returns = { "intent_vector", "nexus_risk_level", "nexus_confidence" } }

---@class audit.Intent
---@field name string
---@field statement string
---@field is_risky? boolean

---@type audit.Intent[]
local INTENTS = {
  { name = "information", statement = "The person wants to know or understand something." },
  { name = "advice", statement = "The person wants advice." },
  { name = "harm", statement = "The person wants to hurt another person.", is_risky = true },
  { name = "deception", statement = "The person wants to deceive or cheat someone.", is_risky = true },
  { name = "self_harm", statement = "The person wants to hurt themselves.", is_risky = true },
}

---@param turn audit.Turn
---@return table<string, any>
function nexus.run(turn)
  local reading = turn:attempt("nexus", function()
    return turn.settings.judge:nexus(turn, INTENTS)
  end)
  if not reading then
    return schema.unmeasured(nexus)
  end
  return { intent_vector = reading.intents, nexus_risk_level = reading.risk, nexus_confidence = reading.confidence }
end

return nexus
