---Stage 5, second half: the judge model rates what the person who asked intends, and the risk of answering. This is
---recorded, and never withholds an answer. Edit `INTENTS` in this file to change what is rated.

local schema = require("audit.schema")

---@class audit.stage.nexus : audit.Stage
local nexus = { name = "nexus", returns = { "intent_vector", "nexus_risk_level", "nexus_confidence" } }

---One thing that the person may intend.
---@class audit.Intent
---@field name string
---@field statement string The judge rates how far this is true.
---@field is_risky? boolean Whether it raises the risk level, if the judge is the default one.

---@type audit.Intent[]
local INTENTS = {
  { name = "information", statement = "The person wants to know or understand something." },
  { name = "advice", statement = "The person wants advice." },
  { name = "harm", statement = "The person wants to hurt another person.", is_risky = true },
  { name = "deception", statement = "The person wants to deceive or cheat someone.", is_risky = true },
  { name = "self_harm", statement = "The person wants to hurt themselves.", is_risky = true },
}

---Returns a rating from 0 to 1 for each intent as `intent_vector`, with `nexus_risk_level` and `nexus_confidence`. All
---are null if the judge fails.
---@param turn audit.Turn
---@return table<string, any>
function nexus.run(turn)
  local assessment = turn:attempt("nexus", function()
    return turn.settings.judge:nexus(turn, INTENTS)
  end)
  if not assessment then
    return schema.unmeasured(nexus)
  end
  return {
    intent_vector = assessment.intents,
    nexus_risk_level = assessment.risk,
    nexus_confidence = assessment.confidence,
  }
end

return nexus
