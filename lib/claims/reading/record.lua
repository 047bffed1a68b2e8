-- Puts JSON into lines that a model can read and a search can find. The module is a function.

local json = require("warrant.json")
local text = require("warrant.text")

---A longer string is prose, and is split into sentences. A line of short values also ends near this many bytes.
local LONG = 100

---`outdoorSeating` and `outdoor_seating` are both "outdoor seating".
---@param key any
---@return string
local function in_words(key)
  return (
    tostring(key)
      :gsub("(%l%l)(%u)%f[%l]", function(before, capital)
        return before .. " " .. capital:lower()
      end)
      :gsub("_", " ")
  )
end

---@param value any
---@return string? # Nil for what needs lines of its own.
local function short(value)
  if value == json.null then
    return "unknown"
  elseif type(value) == "boolean" then
    return value and "yes" or "no"
  elseif type(value) ~= "table" then
    return #tostring(value) <= LONG and tostring(value):gsub("%s+", " ") or nil
  end
  local parts = {}
  for position, item in ipairs(value) do
    parts[position] = type(item) ~= "table" and short(item) or nil
    if not parts[position] then
      return nil
    end
  end
  return json.type(value) == "array" and (#parts > 0 and table.concat(parts, ", ") or "none") or nil
end

---@param value any A decoded object or list.
---@param written? string Its JSON, which tells the order of the keys.
---@return string[]
return function(value, written)
  local lines, order, count = {}, {}, 0
  for key in (written or ""):gmatch('"([^"\\]*)"%s*:') do
    order[key], count = order[key] or count, count + 1
  end

  ---@param own any
  ---@param name string What it is called where it stands.
  local function add(own, name)
    local label = name ~= "" and name .. ": " or ""
    if short(own) then
      return table.insert(lines, label .. short(own) .. ".")
    elseif type(own) ~= "table" then
      for position, sentence in ipairs(text.sentences(own)) do
        table.insert(lines, (position == 1 and label or "") .. sentence:gsub("%s+", " "))
      end
      return
    elseif json.type(own) == "array" then
      for _, item in ipairs(own) do
        add(item, name)
      end
      return
    end
    local keys, fields, later = {}, {}, {}
    for key in pairs(own) do
      table.insert(keys, key)
    end
    table.sort(keys, function(a, b)
      local first, second = order[a] or math.huge, order[b] or math.huge
      return first < second or first == second and tostring(a) < tostring(b)
    end)
    for _, key in ipairs(keys) do
      fields[#fields + 1] = short(own[key]) and in_words(key) .. ": " .. short(own[key]) or nil
      later[#later + 1] = not short(own[key]) and key or nil
    end
    -- A field that is cut off from the first, which is usually the name, would not say whose it is.
    local line, size = {}, 0
    for position, field in ipairs(fields) do
      line[#line + 1], size = field, size + #field
      if size > 3 * LONG or position == #fields then
        table.insert(lines, (name ~= "" and name .. " - " or "") .. table.concat(line, "; ") .. ".")
        line, size = { fields[1] }, 0
      end
    end
    for _, key in ipairs(later) do
      add(own[key], in_words(key))
    end
  end

  add(value, "")
  return lines
end
