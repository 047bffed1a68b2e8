---Values of data files, as people write them.

local text = require("warrant.text")

local records = {}

---An id as text, so that 7, 7.0 and "7" are the same. Nil unless it is a whole number or a string that is not blank.
---@param value any
---@return string?
function records.id(value)
  local id = type(value) == "string" and text.trim(value) or type(value) == "number" and math.tointeger(value)
  return id and id ~= "" and tostring(id) or nil
end

return records
