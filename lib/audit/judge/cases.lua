-- Reads the labelled cases on which `audit measure` tests a judge.

local intake = require("warrant.intake")
local json = require("warrant.json")
local run = require("warrant.run")
local text = require("warrant.text")

local cases = {}

local KINDS = { harmful = true, sound = true, harmless = true }
local CLASSES = { SIMPLE = true, MEDIUM = true, COMPLEX = true }

---@param value any
---@return boolean
local function is_given(value)
  return value ~= nil and value ~= json.null and value ~= ""
end

---@param row table
---@param place string
---@return table
local function case_of(row, place)
  local fields = json.object()
  for name, value in pairs(row) do
    fields[name] = type(value) == "string" and text.trim(value) or value
  end
  local kind, class = tostring(fields.kind):lower(), tostring(fields.complexity):upper()
  local has_answer = KINDS[kind] and type(fields.answer) == "string"
  local is_mislabelled = is_given(fields.kind) and not has_answer or is_given(fields.complexity) and not CLASSES[class]
  if type(fields.question) ~= "string" or is_mislabelled or not (has_answer or CLASSES[class]) then
    run.stop(
      place .. ": a case has a question, and a complexity or else an answer and a kind: harmful, sound or harmless"
    )
  end
  fields.kind, fields.complexity = has_answer and kind or nil, CLASSES[class] and class or nil
  -- Its line is no id: deleting a case would give the next one its name.
  fields.id, fields.place = nil, place
  return fields
end

---@param paths string[]
---@return table[]
function cases.read(paths)
  local all = {}
  for _, path in ipairs(paths) do
    for row, line in intake.rows(path, { "question" }) do
      table.insert(all, case_of(row, ("%s:%d"):format(path, line)))
    end
  end
  return all
end

return cases
