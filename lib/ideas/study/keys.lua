-- The key that identifies an idea in a study: "PAPER|SOURCE|CONDITION".

local steering = require("ideas.steering")
local text = require("warrant.text")

local keys = {}

---The `source` of the papers' own ideas.
keys.human = "human"

---An idea, or an attempt at one, with what identifies it.
---@class ideas.AuthoredIdea
---@field paper_id string
---@field source string "human", or the model.
---@field key? string Set if it was read from a row.
---@field condition? ideas.Condition
---@field idea? ideas.Idea

---@param authored ideas.AuthoredIdea
---@return string
function keys.of(authored)
  local condition = authored.condition and steering.name(authored.condition)
  return ("%s|%s|%s"):format(authored.paper_id, authored.source, condition or "")
end

---Normalises a row's `source`, so that "Human" is "human".
---@param source string
---@return string
function keys.source(source)
  return text.normalize(source) == keys.human and keys.human or text.trim(source)
end

return keys
