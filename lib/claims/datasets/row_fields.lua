-- Checks the fields of an input row. A field of the wrong type stops the run with its file and line.

local json = require("warrant.json")
local records = require("warrant.records")
local run = require("warrant.run")

local row_fields = {}

---@param holds any
---@param place string
---@param problem string
function row_fields.expect(holds, place, problem)
  if not holds then
    run.stop(place .. ": " .. problem)
  end
end

---Removes them in place, so that a null reads as an empty cell does.
---@param row table
---@return table row
function row_fields.without_nulls(row)
  for name, value in pairs(row) do
    if value == json.null then
      row[name] = nil
    end
  end
  return row
end

---An id as text, so that 7, 7.0 and "7" are the same.
---@param id any
---@param place string
---@return string
function row_fields.id(id, place)
  return records.id(id) or run.stop(place .. ": an id must be a whole number or a string, not " .. json.encode(id))
end

---@param value any
---@return any[]
function row_fields.as_list(value)
  return json.type(value) == "array" and value or { value }
end

return row_fields
