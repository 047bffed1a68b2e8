---Writes thresholds as the Lua module that `claims antagonist` reads.

local file = {}

local TEMPLATE = [[
---The antagonist's thresholds, as `warrant claims calibrate` wrote them.
---An issue counts if its score is above its rule's.

---@type claims.Thresholds
return {
  nli = %q,
  claims_sha256 = %q,
  rules = {
%s
  },
}
]]

---The fewest digits that give the same number.
---@param value number
---@return string
local function literal(value)
  for digits = 1, 16 do
    local written = ("%." .. digits .. "g"):format(value)
    if tonumber(written) == value then
      return written
    end
  end
  return ("%.17g"):format(value)
end

---@param thresholds claims.Thresholds
---@param is_fitted table<string, true>
---@param earlier_nli? string The model that the other rules' thresholds come from, if it is another.
---@return string
function file.text(thresholds, is_fitted, earlier_nli)
  local lines = {}
  local remark = " -- not fitted" .. (earlier_nli and ": kept from " .. earlier_nli:gsub("%c", " ") or "")
  for name, value in pairs(thresholds.rules) do
    local key = name:find("^[%a_][%w_]*_[%w_]+$") and name or ("[%q]"):format(name)
    table.insert(lines, ("    %s = %s,%s"):format(key, literal(value), is_fitted[name] and "" or remark))
  end
  table.sort(lines)
  return TEMPLATE:format(thresholds.nli, thresholds.claims_sha256, table.concat(lines, "\n"))
end

return file
