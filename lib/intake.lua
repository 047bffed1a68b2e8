---What the pipelines share in reading people's files, beyond `warrant.records`.

local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local records = require("warrant.records")
local run = require("warrant.run")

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
---@param resume? boolean It is the command's own saved work, and so none of the run's data.
---@return boolean
function intake.is_array(path, resume)
  if not fs.exists(path) or fs.size(path) == 0 then
    return false
  end
  local file <close> = not resume and io.open(path, "rb") or nil
  local start = resume and fs.read(path, { resume = true, lossy = true }) or file and file:read(1024) or ""
  return start:find("^[%s\239\187\191]*%[%s*{") ~= nil
end

---Streams rows as `records.rows` does, but a sheet's numbers and booleans stay text. A pipeline knows its fields'
---types, so it reads those cells with `intake.number` and `intake.boolean`, and a claim that is only a number is still
---a claim.
---@param path string
---@param fields string[] As for `records.rows`.
---@return fun(): table?, integer
function intake.rows(path, fields)
  return records.rows(path, { fields = fields, infer = false })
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
  local next_row = intake.rows(path, fields)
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

---The number or boolean that a sheet's cell spells, as `records.scalar` reads it. Any other value stays as it is.
---@param cell any
---@return any
function intake.typed(cell)
  if type(cell) ~= "string" then
    return cell
  end
  local typed = records.scalar(cell)
  return type(typed) == "number" and math.tointeger(typed) or typed
end

---@param value any
---@param place string
---@param name string
---@param wanted string
local function refuse(value, place, name, wanted)
  local shown = type(value) == "number" and tostring(value) or json.encode(value)
  run.stop(("%s: '%s' must be %s, not %s"):format(place, name, wanted, shown))
end

---A field's number, however it was typed, or nil if it is absent. Anything else stops the run.
---@param value any
---@param place string The file and line.
---@param name string Of the field.
---@return number?
function intake.number(value, place, name)
  local typed = intake.typed(value)
  if typed == nil or typed == json.null then
    return nil
  end
  return type(typed) == "number" and typed or refuse(value, place, name, "a number")
end

---A field's `true` or `false`, which may be typed as `TRUE` or `1`, or nil if it is absent. Anything else stops the
---run.
---@param value any
---@param place string The file and line.
---@param name string Of the field.
---@return boolean?
function intake.boolean(value, place, name)
  local typed = intake.typed(value)
  if typed == nil or typed == json.null then
    return nil
  elseif type(typed) ~= "boolean" and typed ~= 0 and typed ~= 1 then
    refuse(value, place, name, "true or false")
  end
  return typed == true or typed == 1
end

return intake
