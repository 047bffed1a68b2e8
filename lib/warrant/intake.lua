---Reads a user's input rows when you know the type of each field, and reports a bad value with its file and line.
---It builds on `warrant.records`.

local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local records = require("warrant.records")
local run = require("warrant.run")

local intake = {}

---Streams rows as `records.rows` does, but leaves the numbers and booleans of a CSV or TSV file as text, so that a
---text field that holds only digits stays a string. Convert the other fields with `intake.number` and
---`intake.boolean`.
---@param path string
---@param fields string[] As for `records.rows`.
---@return fun(): table?, integer
function intake.rows(path, fields)
  return records.rows(path, { fields = fields, infer = false })
end

---Streams rows and reports the broken ones: `for line, row, problem in intake.lines(path, fields) do … end`.
---Only a JSONL file can be read past a broken line, and its field names are left as written. Other formats raise an
---error at the first broken row.
---@param path string
---@param fields string[] As for `records.rows`.
---@return fun(): integer?, any, string?
function intake.lines(path, fields)
  if records.format(path) == "jsonl" then
    return jsonl.lines(path)
  end
  local next_row = intake.rows(path, fields)
  return function()
    local row, line = next_row()
    return line, row
  end
end

---A copy of an object without its nulls, and with its field names normalised by `records.field_name`.
---A value that is not an object gives an empty table.
---@param value any
---@return table
function intake.fields(value)
  local fields = {}
  for name, inner in pairs(json.type(value) == "object" and value or {}) do
    local plain = records.field_name(name)
    -- If two names normalise to the same one, the one that was already normal wins.
    if inner ~= json.null and (name == plain or fields[plain] == nil) then
      fields[plain] = inner
    end
  end
  return fields
end

---Converts a CSV or TSV cell to the number or boolean that it holds, as `records.scalar` does.
---Any other value is returned unchanged.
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

---Reads a field as a number, also from text such as `"0.75"`. Returns nil if the field is absent, and stops the run
---if it holds anything else.
---@param value any
---@param place string The file and line, for the error message.
---@param name string The field's name, for the error message.
---@return number?
function intake.number(value, place, name)
  local typed = intake.typed(value)
  if typed == nil or typed == json.null then
    return nil
  end
  return type(typed) == "number" and typed or refuse(value, place, name, "a number")
end

---Reads a field as a boolean, also from `TRUE` or `1`. Returns nil if the field is absent, and stops the run if it
---holds anything else.
---@param value any
---@param place string The file and line, for the error message.
---@param name string The field's name, for the error message.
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
