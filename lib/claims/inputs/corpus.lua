---Reads a corpus, for `inputs.corpus`.

local fs = require("warrant.fs")
local intake = require("warrant.intake")
local json = require("warrant.json")
local prose = require("claims.prose")
local shape = require("claims.inputs.shape")
local text = require("warrant.text")

---@class claims.Document
---@field id string
---@field title string
---@field sentences string[]
---@field file? string If it is a file of its own.
---@field places? claims.Placed[] Then each sentence's page or line.

---@class claims.Corpus
---@field path string
---@field documents claims.Document[] In the file's order.
---@field by_id table<string, claims.Document>

local FIELDS = { "abstract", "text", "doc_id" }

local expect = shape.expect

---@param path string
---@param checked? string
---@return claims.Corpus
return function(path, checked)
  if fs.is_dir(path) or prose.kind(path) == "pdf" then
    return prose.corpus(path, checked)
  end
  local corpus, lines = { path = path, documents = {}, by_id = {} }, {}
  for row, line in intake.rows(path, FIELDS) do
    local place = path .. ":" .. line
    local fields = shape.without_nulls(row)
    if prose.kind(path) and #corpus.documents == 0 and not (fields.doc_id or fields.id) then
      return prose.corpus(path, checked)
    end
    expect(fields.doc_id or fields.id, place, "the row has no 'doc_id'")
    local id, body, title = shape.key(fields.doc_id or fields.id, place), fields.abstract or fields.text, fields.title
    expect(not lines[id], place, ("document %s is already on line %s"):format(id, lines[id]))
    expect(title == nil or type(title) == "string" or type(title) == "number", place, "the title must be a string")
    expect(
      type(body) ~= "string" or not body:find("^%[['\"].*['\"]%]$"),
      place,
      "the abstract is a Python list; write it as JSON, or as plain text"
    )
    local sentences = type(body) == "string" and text.sentences(body) or body
    expect(json.type(sentences) == "array", place, "the row needs an 'abstract': a string or a list of sentences")
    for position, sentence in ipairs(sentences) do
      expect(type(sentence) == "string", place, "each sentence of an abstract must be a string")
      sentences[position] = text.trim(sentence)
    end
    local document = { id = id, title = text.trim(tostring(title or "")), sentences = sentences }
    table.insert(corpus.documents, document)
    corpus.by_id[id], lines[id] = document, line
  end
  expect(#corpus.documents > 0, path, "the file has no documents")
  return corpus
end
