---What the pipelines share in reading people's files, beyond `warrant.records`.

local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local records = require("warrant.records")

local intake = {}

local FORMATS = { jsonl = "jsonl", ndjson = "jsonl", json = "json", csv = "sheet", tsv = "sheet" }

---What a file's name says that it is.
---@param path string
---@return "jsonl"|"json"|"sheet"|nil
function intake.format(path)
  return FORMATS[(fs.name(path) or ""):lower():match("%.(%a+)$")]
end

---Whether it starts as a JSON array of objects does, whatever its name. A pipe is not looked into.
---@param path string
---@return boolean
function intake.is_array(path)
  local file <close> = fs.exists(path) and fs.size(path) > 0 and io.open(path, "rb") or nil
  return file ~= nil and (file:read(1024) or ""):find("^[%s\239\187\191]*%[%s*{") ~= nil
end

---For a command that reports each bad row: `for line, row, problem in intake.lines(path, fields) do … end`.
---Only JSONL can be read on past a broken line, and its rows come as they are written. Other formats raise at one.
---@param path string
---@param fields string[] As for `records.rows`.
---@return fun(): integer?, any, string?
function intake.lines(path, fields)
  if intake.format(path) == "jsonl" and not intake.is_array(path) then
    return jsonl.lines(path)
  end
  local next_row = records.rows(path, { fields = fields })
  return function()
    local row, line = next_row()
    return line, row
  end
end

---An object's fields, named as `warrant.records` names those of a row, without its nulls. Any other value has none.
---@param value any
---@return table
function intake.fields(value)
  local fields = {}
  for name, inner in pairs(json.type(value) == "object" and value or {}) do
    local plain = records.field_name(name)
    -- Of two spellings the plain one counts, whichever comes first.
    if inner ~= json.null and (name == plain or fields[plain] == nil) then
      fields[plain] = inner
    end
  end
  return fields
end

local BOOLEANS = { ["true"] = true, ["false"] = false }

---The number or boolean that a sheet's cell spells, such as `3` or `TRUE`. Any other value stays as it is.
---@param cell any
---@return any
function intake.typed(cell)
  if type(cell) ~= "string" then
    return cell
  elseif BOOLEANS[cell:lower()] ~= nil then
    return BOOLEANS[cell:lower()]
  end
  return math.tointeger(tonumber(cell)) or tonumber(cell) or cell
end

return intake
