-- Compares titles, and makes ids from them.

local text = require("warrant.text")

local titles = {}

---A title of this many characters also matches one that starts with it, since it may have been cut short.
titles.shortest_prefix = 25

local LONGEST_ID = 60

---@class ideas.Title
---@field key string Its letters and digits. Spaces are dropped, since file names often move them.
---@field is_long boolean

---@param title string
---@return ideas.Title
function titles.read(title)
  local folded = text.fold(title)
  return { key = folded:gsub(" ", ""), is_long = text.length(folded) >= titles.shortest_prefix }
end

---Whether they are equal, or one is long and starts the other.
---@param a ideas.Title
---@param b ideas.Title
---@return boolean
function titles.match(a, b)
  if #a.key > #b.key then
    a, b = b, a
  end
  return a.key ~= "" and (a.key == b.key or a.is_long and b.key:sub(1, #a.key) == a.key)
end

---@param title string
---@param year any
---@return string
function titles.slug(title, year)
  local dated = ("%s %s"):format(title, math.tointeger(year) or "")
  local slug = text.trim(text.span(text.fold(dated), 0, LONGEST_ID)):gsub(" ", "-")
  return slug ~= "" and slug or text.digest(title):sub(1, 12)
end

return titles
