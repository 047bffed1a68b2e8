-- Reads the answers of a retrieval system, under our column names or those of Ragas and DeepEval.

local intake = require("warrant.intake")
local json = require("warrant.json")
local lists = require("claims.lists")
local python_list = require("claims.datasets.python_list")
local row_fields = require("claims.datasets.row_fields")
local support_labels = require("claims.datasets.support_labels")
local text = require("warrant.text")

local answers = {}

---The first that a row has counts. DeepEval's `context` is the ideal one, so what was retrieved comes before it.
answers.names = {
  answer = { "answer", "response", "actual_output" },
  question = { "question", "user_input", "input", "query" },
  contexts = { "contexts", "retrieved_contexts", "retrieval_context", "context", "sources", "source", "premise" },
}

local expect = row_fields.expect

---@class claims.Answer
---@field id? string|integer
---@field question? string
---@field contexts any[]
---@field answer string Empty if the system gave none.
---@field gold? { start: integer, end: integer, label: claims.Label }[] The spans that people found unsupported.
---@field label? claims.Label Of the whole answer.
---@field source_id? string
---@field place string

---@param fields table
---@param names string[]
---@return any
function answers.field(fields, names)
  return fields[lists.find(names, function(name)
    return fields[name] ~= nil
  end) or ""]
end

---@param value any
---@param place string
---@return any[]
function answers.contexts(value, place)
  local all = type(value) == "string" and python_list(value) or row_fields.as_list(value)
  for _, context in ipairs(all) do
    expect(
      type(context) ~= "string" or not context:find("\0", 1, true),
      place,
      "a context has a NUL character; save the file as UTF-8"
    )
  end
  return lists.filter(all, function(context)
    return context ~= json.null
  end)
end

---@param value any
---@param answer string
---@param place string
---@return { start: integer, end: integer, label: claims.Label }[]
local function spans_of(value, answer, place)
  expect(json.type(value) == "array", place, "'unsupported' must be a JSON list of spans, each with start and end")
  local length = text.length(answer)
  return lists.map(value, function(span)
    local fields = intake.fields(span)
    local start, stop = math.tointeger(fields.start), math.tointeger(fields["end"])
    local form = "the span %s does not lie within the answer's %d characters"
    expect(
      start and stop and 0 <= start and start < stop and stop <= length,
      place,
      form:format(json.encode(span), length)
    )
    local label = fields.status == "contradicted" and "contradicted" or "unsupported"
    return { start = start, ["end"] = stop, label = label }
  end)
end

---@param fields table
---@param place string
---@param has_contexts? boolean The file has that column, so an empty cell means that nothing was retrieved.
---@return claims.Answer
function answers.of_row(fields, place, has_contexts)
  local answer, question = answers.field(fields, answers.names.answer), answers.field(fields, answers.names.question)
  local contexts = answers.field(fields, answers.names.contexts)
  answer = type(answer) == "number" and tostring(answer) or answer or ""
  expect(type(answer) == "string", place, "the answer must be text")
  expect(not answer:find("\0", 1, true), place, "the answer has a NUL character; save the file as UTF-8")
  expect(contexts or has_contexts, place, "the row has no contexts, retrieved_contexts or retrieval_context")
  -- The output of `claims answers` has the same fields, and holds no labels of people.
  local is_output = fields.checked ~= nil and fields.unsupported ~= nil and fields.supported ~= nil
  local stated = not is_output and fields or {}
  return {
    id = fields.id ~= nil and row_fields.id(fields.id, place) and fields.id or nil,
    question = type(question) == "string" and question or nil,
    contexts = answers.contexts(contexts or {}, place),
    answer = answer,
    gold = stated.unsupported ~= nil and spans_of(stated.unsupported, answer, place) or nil,
    label = support_labels.read(stated.supported, place) or support_labels.named(stated.label),
    source_id = fields.source_id ~= nil and row_fields.id(fields.source_id, place) or nil,
    place = place,
  }
end

---Ragas takes a data set as one object, with a list for each column.
---@param row { fields: table, place: string }
---@return { fields: table, place: string }[]
local function from_columns(row)
  local rows = {}
  for position = 1, #answers.field(row.fields, answers.names.answer) do
    rows[position] = { fields = {}, place = ("%s, answer %d"):format(row.place, position) }
    for name, column in pairs(row.fields) do
      rows[position].fields[name] = json.type(column) == "array" and column[position] or nil
    end
    row_fields.without_nulls(rows[position].fields)
  end
  return rows
end

---@param path string
---@return claims.Answer[]
function answers.read(path)
  local rows, has = {}, {}
  for row, line in intake.rows(path, answers.names.answer) do
    table.insert(rows, { fields = row_fields.without_nulls(row), place = path .. ":" .. line })
  end
  if #rows == 1 and json.type(answers.field(rows[1].fields, answers.names.answer) or false) == "array" then
    rows = from_columns(rows[1])
  end
  for _, row in ipairs(rows) do
    has.answers = has.answers or answers.field(row.fields, answers.names.answer) ~= nil
    has.contexts = has.contexts or answers.field(row.fields, answers.names.contexts) ~= nil
    has.labels = has.labels or support_labels.named(row.fields.label)
  end
  expect(has.answers, path, "no row has an answer, a response or an actual_output")
  return lists.map(rows, function(row)
    -- A column of that name may hold anything, but it cannot be labels in part.
    support_labels.read(has.labels and row.fields.label, row.place)
    return answers.of_row(row.fields, row.place, has.contexts)
  end)
end

---The label of a sentence, by the spans that overlap it.
---@param sentence warrant.Span
---@param gold { start: integer, end: integer, label: claims.Label }[]
---@return claims.Label
function answers.label_of(sentence, gold)
  local span = lists.find(gold, function(span)
    return span.start < sentence.start + sentence.length and span["end"] > sentence.start
  end)
  return span and span.label or "supported"
end

return answers
