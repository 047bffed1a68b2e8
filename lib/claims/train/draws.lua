-- Random choices that depend only on the seed and on what is chosen, so that a resumed run makes the same ones.

local run = require("warrant.run")
local text = require("warrant.text")

local draws = {}

---@param ... string|integer What is being chosen.
---@return integer
local function number(...)
  return tonumber(text.digest(table.concat({ run.seed(), ... }, "\n")):sub(1, 15), 16)
end

---@generic T
---@param list T[]
---@param purpose string
---@return T?
function draws.one(list, purpose)
  return #list > 0 and list[number(purpose) % #list + 1] or nil
end

---@generic T
---@param list T[]
---@param purpose string
---@return T[]
function draws.shuffled(list, purpose)
  local copy = table.move(list, 1, #list, 1, {})
  for last = #copy, 2, -1 do
    local other = number(purpose, last) % last + 1
    copy[last], copy[other] = copy[other], copy[last]
  end
  return copy
end

return draws
