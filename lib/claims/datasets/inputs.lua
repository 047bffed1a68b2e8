-- Reads claims and corpus files with SciFact's fields, in any format of `warrant.records`.
-- A row of the wrong shape stops the run with its file and line. Field names ignore case.

local evidence_labels = require("claims.datasets.evidence_labels")
local fs = require("warrant.fs")
local intake = require("warrant.intake")
local json = require("warrant.json")
local lists = require("claims.lists")
local prose = require("claims.prose")
local records = require("warrant.records")
local row_fields = require("claims.datasets.row_fields")
local run = require("warrant.run")
local support_labels = require("claims.datasets.support_labels")
local text = require("warrant.text")

local inputs = {}

local CLAIM_FIELDS = { "claim", "claims", "claim_text", "statement", "text" }
local DOCUMENT_FIELDS = { "abstract", "text", "doc_id" }
local BULLETS = { ["-"] = true, ["*"] = true, ["+"] = true, ["•"] = true, ["◦"] = true, ["–"] = true }

local expect = row_fields.expect

---A cell lists ids as `7; 8`, `7, 8`, or `['a', 'b']` as Python prints them.
---@param value any
---@return any[]
local function as_ids(value)
  if type(value) ~= "string" then
    return row_fields.as_list(value)
  end
  local ids = {}
  local has_own_commas = value:find(";") or prose.kind(value) and not value:find("%.%a+%s*,")
  for part in (value:match("^%[(.*)%]$") or value):gmatch(has_own_commas and "[^;]+" or "[^,]+") do
    ids[#ids + 1] = part:find("%S") and text.trim(part):gsub("^'(.*)'$", "%1") or nil
  end
  return ids
end

---A list's bullet or number is not part of a claim, but that in "-5 degrees" or "1.5 million" is.
---@param line string
---@param position integer Among the file's claims.
---@return string
local function without_marker(line, position)
  local number, rest = line:match("^%(?(%d+)[.)]%s+(%S.*)")
  -- A longer number may be a year, unless it counts the claims.
  if number and (#number <= 3 or tonumber(number) == position) then
    return rest
  end
  local mark, marked = line:match("^(%S+)%s+(%S.*)")
  return BULLETS[mark] and marked or line
end

---@param fields table
---@param place string
---@return claims.Claim
function inputs.claim(fields, place)
  for _, name in ipairs(CLAIM_FIELDS) do
    fields.claim = fields.claim or fields[name]
  end
  fields.id = fields.id or fields.claim_id
  expect(type(fields.claim) == "string" and text.trim(fields.claim) ~= "", place, "the row has no text in 'claim'")
  expect(not fields.claim:find("\0", 1, true), place, "the claim has a NUL character; save the file as UTF-8")
  local cited = lists.map(as_ids(fields.cited_doc_ids), function(id)
    return row_fields.id(id, place)
  end)
  if fields.id ~= nil then
    row_fields.id(fields.id, place)
  end
  return {
    id = type(fields.id) == "number" and math.tointeger(fields.id) or fields.id,
    text = text.trim(fields.claim),
    cited = lists.distinct(cited),
    gold = fields.evidence ~= nil and evidence_labels.gold(fields.evidence, place) or nil,
    label = support_labels.named(fields.label),
    place = place,
  }
end

---Streams `{id, claim, cited_doc_ids, evidence}`, of which only `claim` must be there. Gives each with its position.
---@param path string
---@return fun(): claims.Claim?, integer
function inputs.each_claim(path)
  local next_row, count = intake.rows(path, CLAIM_FIELDS), 0
  local may_be_text = not records.format(path)
  return function()
    local row, line = next_row()
    expect(line or count > 0, path, "the file has no claims")
    if not row then
      return nil, count
    end
    count = count + 1
    local is_bare_line = may_be_text and type(row.claim) == "string" and not next(row, (next(row)))
    if is_bare_line then
      row.claim = without_marker(row.claim, count)
    end
    return inputs.claim(row_fields.without_nulls(row), path .. ":" .. line), count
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
  return text.digest(table.concat(lists.pluck(claims, "text"), "\n"))
end

---Claims by id. A claim with none gets its position, and a repeated one stops the run.
---@param claims claims.Claim[]
---@return table<string, claims.Claim>
function inputs.by_id(claims)
  local by_id = {}
  for position, claim in ipairs(claims) do
    claim.id = claim.id or position
    local key = row_fields.id(claim.id, claim.place)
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

---Reads `{claim_id, completion}`. A null completion, or an `error` in place of one, is a failed generation.
---@param path string
---@return claims.Completion[]
function inputs.completions(path)
  local completions = {}
  for row, line in intake.rows(path, { "completion" }) do
    local place = path .. ":" .. line
    local is_null = row.completion == json.null
    local fields = row_fields.without_nulls(row)
    local has_failed = fields.completion == nil and (fields.error or is_null)
    expect(fields.claim_id, place, "the row has no 'claim_id'")
    expect(type(fields.completion) == "string" or has_failed, place, "the row has no text in 'completion'")
    table.insert(completions, {
      claim_id = row_fields.id(fields.claim_id, place),
      completion = fields.completion,
      prompt = fields.prompt,
      truncated = intake.boolean(fields.truncated, place, "truncated"),
      place = place,
    })
  end
  expect(#completions > 0, path, "the file has no completions")
  return completions
end

---Reads `{doc_id, title, abstract}`. The abstract, also named `text`, is a string or a list of sentences.
---A folder, or a file of prose, is read by `claims.prose`.
---@param path string
---@param checked? string A file that is not a document, even if it lies in the folder.
---@return claims.Corpus
function inputs.corpus(path, checked)
  if fs.is_dir(path) or prose.kind(path) == "pdf" then
    return prose.corpus(path, checked)
  end
  local corpus, lines = { path = path, documents = {}, by_id = {} }, {}
  for row, line in intake.rows(path, DOCUMENT_FIELDS) do
    local place = path .. ":" .. line
    local fields = row_fields.without_nulls(row)
    if prose.kind(path) and #corpus.documents == 0 and not (fields.doc_id or fields.id) then
      return prose.corpus(path, checked)
    end
    expect(fields.doc_id or fields.id, place, "the row has no 'doc_id'")
    local id, body, title =
      row_fields.id(fields.doc_id or fields.id, place), fields.abstract or fields.text, fields.title
    expect(not lines[id], place, ("document %s is already on line %s"):format(id, lines[id]))
    expect(title == nil or type(title) == "string" or type(title) == "number", place, "the title must be a string")
    local is_python_list = type(body) == "string" and body:find("^%[['\"].*['\"]%]$")
    expect(not is_python_list, place, "the abstract is a Python list; write it as JSON, or as plain text")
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

---Reads verdicts in SciFact's prediction format. Rows that have an `error` in place of their evidence are left out.
---@param path string
---@return table<string, table<string, claims.Prediction>> verdicts By claim id, then by document id.
function inputs.verdicts(path)
  local verdicts = {}
  for row, line in intake.rows(path, { "evidence" }) do
    local place = path .. ":" .. line
    local fields = row_fields.without_nulls(row)
    local id = row_fields.id(fields.id, place)
    expect(not verdicts[id], place, ("claim %s has a verdict already"):format(id))
    if fields.evidence ~= nil or not fields.error then
      verdicts[id] = evidence_labels.predicted(fields.evidence, place)
    end
  end
  return verdicts
end

return inputs
