-- Reads SciFact's `evidence` field: a claim's gold labels, or a system's predictions.

local intake = require("warrant.intake")
local json = require("warrant.json")
local row_fields = require("claims.datasets.row_fields")
local text = require("warrant.text")

local evidence_labels = {}

local LABELS = {
  support = "SUPPORT",
  supports = "SUPPORT",
  contradict = "CONTRADICT",
  contradicts = "CONTRADICT",
  refutes = "CONTRADICT",
}

local expect = row_fields.expect

---@param entry any
---@param place string
---@return "SUPPORT"|"CONTRADICT" label, integer[] sentences
local function read_labelled(entry, place)
  expect(json.type(entry) == "object", place, "each piece of evidence needs a label and sentences")
  local fields = intake.fields(entry)
  local label = LABELS[text.lower(text.trim(tostring(fields.label)))]
  expect(label, place, "a label must be SUPPORT or CONTRADICT, not " .. json.encode(fields.label))
  local sentences = {}
  for position, number in ipairs(row_fields.as_list(fields.sentences)) do
    sentences[position] = math.tointeger(number)
    expect((sentences[position] or -1) >= 0, place, "sentences are counted from 0, not " .. json.encode(number))
  end
  return label, sentences
end

---@generic T
---@param evidence any
---@param place string
---@param read fun(entry: any): T?
---@return table<string, T>
local function by_document(evidence, place, read)
  expect(
    type(evidence) == "table" and #evidence == 0,
    place,
    "evidence holds gold labels, as a JSON object keyed by document id; rename a field that holds anything else"
  )
  local result = {}
  for id, entry in pairs(evidence) do
    result[row_fields.id(id, place)] = read(entry)
  end
  return result
end

---@param evidence any
---@param place string
---@return table<string, claims.Gold> # By document id.
function evidence_labels.gold(evidence, place)
  return by_document(evidence, place, function(entries)
    local gold
    for _, entry in ipairs(row_fields.as_list(entries)) do
      local label, sentences = read_labelled(entry, place)
      gold = gold or { label = label, rationales = {} }
      expect(gold.label == label, place, "one document has both labels")
      table.insert(gold.rationales, sentences)
    end
    return gold
  end)
end

---@param evidence any
---@param place string
---@return table<string, claims.Prediction> # By document id.
function evidence_labels.predicted(evidence, place)
  return by_document(evidence, place, function(entry)
    if type(entry) == "table" and entry.label == "NOT_ENOUGH_INFO" then
      return nil
    end
    local label, sentences = read_labelled(entry, place)
    return { label = label, sentences = sentences }
  end)
end

return evidence_labels
