---Formats a value as readable Lua, with sorted keys. The module is a function: `inspect(value)`. It shows the first 100
---entries of a table, and 8 levels of nesting.

local json = require("warrant.json")

local WIDTH, MAX_ENTRIES, MAX_DEPTH = 100, 100, 8
local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["\r"] = "\\r", ['"'] = '\\"', ["\\"] = "\\\\" }

---@param content string
---@return string
local function quote(content)
  local special = utf8.len(content) and '[%c"\\]' or '[%c"\\\128-\255]'
  local escaped = content:gsub(special, function(byte)
    return ESCAPES[byte] or ("\\%03d"):format(byte:byte())
  end)
  return '"' .. escaped .. '"'
end

---@param a any
---@param b any
---@return boolean
local function key_order(a, b)
  if type(a) ~= type(b) then
    return type(a) < type(b)
  elseif type(a) == "number" then
    return a < b
  end
  return tostring(a) < tostring(b)
end

---@param value any
---@param depth integer
---@param parents table<table, true>
---@return string
local function show(value, depth, parents)
  local metatable = getmetatable(value)
  if type(value) == "string" then
    return quote(value)
  elseif value == json.null then
    return "null"
  elseif type(value) == "function" then
    return "<function>"
  elseif type(value) ~= "table" or type(metatable) == "table" and metatable.__tostring then
    return tostring(value)
  elseif parents[value] then
    return "<cycle>"
  elseif depth == MAX_DEPTH then
    return "{ ... }"
  end

  local keys, entries, is_list = {}, {}, true
  for key in pairs(value) do
    table.insert(keys, key)
  end
  table.sort(keys, key_order)
  parents[value] = true
  for position = 1, math.min(#keys, MAX_ENTRIES) do
    local key = keys[position]
    is_list = is_list and key == position
    local is_name = type(key) == "string" and key:match("^[%a_][%w_]*$")
    local label = is_list and "" or (is_name and key or "[" .. show(key, depth + 1, parents) .. "]") .. " = "
    entries[position] = label .. show(value[key], depth + 1, parents)
  end
  parents[value] = nil
  if #keys > MAX_ENTRIES then
    table.insert(entries, ("... %d more"):format(#keys - MAX_ENTRIES))
  end

  local indent, flat = ("  "):rep(depth), table.concat(entries, ", ")
  if #entries == 0 then
    return "{}"
  elseif #indent + #flat <= WIDTH and not flat:find("\n") then
    return "{ " .. flat .. " }"
  end
  return ("{\n%s  %s,\n%s}"):format(indent, table.concat(entries, ",\n  " .. indent), indent)
end

---@param value any
---@return string
return function(value)
  return show(value, 0, {})
end
