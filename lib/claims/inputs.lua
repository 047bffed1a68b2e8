---Reads claims and corpus files with SciFact's fields, in any format of `warrant.records`.
---A row of the wrong shape stops the run with its file and line. Field names ignore case.

local fs = require("warrant.fs")
local json = require("warrant.json")
local prose = require("claims.prose")
local records = require("warrant.records")
local run = require("warrant.run")
local text = require("warrant.text")

local inputs = {}

---@class claims.Claim
---@field id? string|integer
---@field text string
---@field cited string[] Ids of the documents that it cites.
---@field gold? table<string, claims.Gold> By document id; nil for an unlabelled claim.
---@field place string Its file and line.

---@class claims.Gold
---@field label "SUPPORT"|"CONTRADICT"
---@field rationales integer[][] Sets of sentences, from 0, each enough for the label.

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

local CLAIM_FIELDS = { "claim", "claims", "claim_text", "statement", "text" }
local CORPUS_FIELDS = { "abstract", "text", "doc_id" }

local LABELS = {
  support = "SUPPORT",
  supports = "SUPPORT",
  contradict = "CONTRADICT",
  contradicts = "CONTRADICT",
  refutes = "CONTRADICT",
}

---@param holds any
---@param place string
---@param problem string
local function expect(holds, place, problem)
  if not holds then
    run.stop(place .. ": " .. problem)
  end
end

---An object with its field names in lower case, and without its nulls.
---@param row any
---@param place string
---@return table
local function fields_of(row, place)
  expect(json.type(row) == "object", place, "expected a JSON object, got " .. json.type(row))
  local fields = {}
  for name, value in pairs(row) do
    local plain = records.field_name(name)
    if value ~= json.null then
      expect(fields[plain] == nil, place, ("the field '%s' is there in two spellings"):format(plain))
      fields[plain] = value
    end
  end
  return fields
end

---An id as text, so that 7, 7.0 and "7" are the same.
---@param id any
---@param place string The file and line to name if it is no id.
---@return string
function inputs.key(id, place)
  return records.id(id) or run.stop(place .. ": an id must be a whole number or a string, not " .. json.encode(id))
end

---@param value any
---@return any[]
local function as_list(value)
  return json.type(value) == "array" and value or { value }
end

---@param entry any
---@param place string
---@return "SUPPORT"|"CONTRADICT" label, integer[] sentences
local function read_labelled(entry, place)
  expect(json.type(entry) == "object", place, "each piece of evidence needs a label and sentences")
  local fields = fields_of(entry, place)
  local label = LABELS[text.lower(text.trim(tostring(fields.label)))]
  expect(label, place, "a label must be SUPPORT or CONTRADICT, not " .. json.encode(fields.label))
  local sentences = {}
  for position, number in ipairs(as_list(fields.sentences)) do
    sentences[position] = math.tointeger(number)
    expect((sentences[position] or -1) >= 0, place, "sentences are counted from 0, not " .. json.encode(number))
  end
  return label, sentences
end

---@generic T
---@param evidence any
---@param place string
---@param read fun(entry: any, place: string): T?
---@return table<string, T>
local function by_document(evidence, place, read)
  expect(
    type(evidence) == "table" and #evidence == 0,
    place,
    "evidence holds gold labels, as a JSON object keyed by document id; rename a field that holds anything else"
  )
  local result = {}
  for id, entry in pairs(evidence) do
    result[inputs.key(id, place)] = read(entry, place)
  end
  return result
end

---@param entries any
---@param place string
---@return claims.Gold?
local function read_gold(entries, place)
  local gold
  for _, entry in ipairs(as_list(entries)) do
    local label, sentences = read_labelled(entry, place)
    gold = gold or { label = label, rationales = {} }
    expect(gold.label == label, place, "one document has both labels")
    table.insert(gold.rationales, sentences)
  end
  return gold
end

---A cell lists ids as `7; 8`, `7, 8`, or `['a', 'b']` as Python prints them.
---@param value any
---@return any[]
local function as_ids(value)
  if type(value) ~= "string" then
    return as_list(value)
  end
  local ids = {}
  local has_own_commas = value:find(";") or prose.kind(value) and not value:find("%.%a+%s*,")
  for part in (value:match("^%[(.*)%]$") or value):gmatch(has_own_commas and "[^;]+" or "[^,]+") do
    ids[#ids + 1] = part:find("%S") and text.trim(part):gsub("^'(.*)'$", "%1") or nil
  end
  return ids
end

---@param row any
---@param place string
---@return claims.Claim
local function read_claim(row, place)
  local fields = fields_of(row, place)
  for _, name in ipairs(CLAIM_FIELDS) do
    fields.claim = fields.claim or fields[name]
  end
  fields.id = fields.id or fields.claim_id
  expect(type(fields.claim) == "string" and text.trim(fields.claim) ~= "", place, "the row has no text in 'claim'")
  local cited, seen = {}, {}
  for _, id in ipairs(as_ids(fields.cited_doc_ids)) do
    local key = inputs.key(id, place)
    if not seen[key] then
      seen[key] = true
      table.insert(cited, key)
    end
  end
  if fields.id ~= nil then
    inputs.key(fields.id, place)
  end
  return {
    id = type(fields.id) == "number" and math.tointeger(fields.id) or fields.id,
    text = text.trim(fields.claim),
    cited = cited,
    gold = fields.evidence ~= nil and by_document(fields.evidence, place, read_gold) or nil,
    place = place,
  }
end

---Streams `{id, claim, cited_doc_ids, evidence}`, of which only `claim` must be there. Gives each with its position.
---@param path string
---@return fun(): claims.Claim?, integer
function inputs.each_claim(path)
  local next_row, count = records.rows(path, { fields = CLAIM_FIELDS }), 0
  return function()
    local row, line = next_row()
    expect(line or count > 0, path, "the file has no claims")
    count = count + (line and 1 or 0)
    return line and read_claim(row, path .. ":" .. line), count
  end
end

---@param path string
---@return claims.Claim[]
function inputs.claims(path)
  local claims = {}
  for claim, position in inputs.each_claim(path) do
    claims[position] = claim
  end
  return claims
end

---Of the claims' texts, so that it stays when their file is saved another way.
---@param claims claims.Claim[]
---@return string
function inputs.digest(claims)
  local texts = {}
  for position, claim in ipairs(claims) do
    texts[position] = claim.text
  end
  return text.digest(table.concat(texts, "\n"))
end

---Claims by id. A claim with none gets its position, and a repeated one stops the run.
---@param claims claims.Claim[]
---@return table<string, claims.Claim>
function inputs.by_id(claims)
  local by_id = {}
  for position, claim in ipairs(claims) do
    claim.id = claim.id or position
    local key = inputs.key(claim.id, claim.place)
    if by_id[key] and by_id[key].text ~= claim.text then
      run.stop(("%s: another claim has the id %s, at %s"):format(claim.place, key, by_id[key].place))
    end
    by_id[key] = claim
  end
  return by_id
end

---@class claims.Completion
---@field claim_id string
---@field completion? string Nil for a generation that failed.
---@field prompt? string
---@field truncated? boolean
---@field place string

---Reads `{claim_id, completion}`. A row with a null completion or an `error` is a failed generation.
---@param path string
---@return claims.Completion[]
function inputs.completions(path)
  local completions = {}
  for row, line in records.rows(path, { fields = { "completion" } }) do
    local place = path .. ":" .. line
    local fields = fields_of(row, place)
    local has_failed = fields.completion == nil and (fields.error or row.completion == json.null)
    expect(fields.claim_id, place, "the row has no 'claim_id'")
    expect(type(fields.completion) == "string" or has_failed, place, "the row has no text in 'completion'")
    table.insert(completions, {
      claim_id = inputs.key(fields.claim_id, place),
      completion = fields.completion,
      prompt = fields.prompt,
      truncated = fields.truncated,
      place = place,
    })
  end
  expect(#completions > 0, path, "the file has no completions")
  return completions
end

---Reads `{doc_id, title, abstract}`. The abstract, also named `text`, is a string or a list of sentences.
---A folder, or a file of prose, is read by `claims.prose`.
---@param path string
---@param checked? string A file that is no document, even if it lies in the folder.
---@return claims.Corpus
function inputs.corpus(path, checked)
  if fs.is_dir(path) or prose.kind(path) == "pdf" then
    return prose.corpus(path, checked)
  end
  local corpus, lines = { path = path, documents = {}, by_id = {} }, {}
  for row, line in records.rows(path, { fields = CORPUS_FIELDS }) do
    local place = path .. ":" .. line
    local fields = fields_of(row, place)
    if prose.kind(path) and #corpus.documents == 0 and not (fields.doc_id or fields.id) then
      return prose.corpus(path, checked)
    end
    expect(fields.doc_id or fields.id, place, "the row has no 'doc_id'")
    local id, body, title = inputs.key(fields.doc_id or fields.id, place), fields.abstract or fields.text, fields.title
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

---@class claims.Prediction
---@field label "SUPPORT"|"CONTRADICT"
---@field sentences integer[] From 0, the most telling first.

---Reads verdicts in SciFact's prediction format. Rows that failed are left out.
---@param path string
---@return table<string, table<string, claims.Prediction>> verdicts By claim id, then by document id.
function inputs.verdicts(path)
  local verdicts = {}
  for row, line in records.rows(path, { fields = { "evidence" } }) do
    local place = path .. ":" .. line
    local fields = fields_of(row, place)
    local id = inputs.key(fields.id, place)
    expect(not verdicts[id], place, ("claim %s has a verdict already"):format(id))
    if not fields.error then
      verdicts[id] = by_document(fields.evidence, place, function(entry)
        if type(entry) == "table" and entry.label == "NOT_ENOUGH_INFO" then
          return nil
        end
        local label, sentences = read_labelled(entry, place)
        return { label = label, sentences = sentences }
      end)
    end
  end
  return verdicts
end

return inputs
