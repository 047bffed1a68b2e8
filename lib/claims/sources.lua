---Turns the sources of `warrant.grounding` into documents, whose sentences can each be read alone: a row of a table
---names its columns, an item of a list has its heading, and JSON is put into words.

local blocks = require("claims.reading.blocks")
local json = require("warrant.json")
local lists = require("claims.lists")
local memo = require("claims.memo")
local record = require("claims.reading.record")
local text = require("warrant.text")
local words = require("claims.words")

local sources = {}

---A sentence of more bytes than this is cut into pieces, so that it cannot crowd the others out.
sources.longest_sentence = 600

---An item of a list with no more words than this is given with the line that introduces the list.
sources.short_item = 6

---@param sentence string
---@param sentences string[] Its pieces are added to these.
local function add_in_pieces(sentence, sentences)
  sentence = text.trim((sentence:gsub("%s+", " ")))
  local first, longest = 1, sources.longest_sentence
  while #sentence - first >= longest do
    local piece = sentence:sub(first, utf8.offset(sentence, 0, first + longest) - 1)
    local clauses = piece:match("^.*[,;] ") or ""
    piece = #clauses > longest / 2 and clauses or piece:match("^.* ") or piece
    sentences[#sentences + 1], first = text.trim(piece), first + #piece
  end
  sentences[#sentences + 1] = first <= #sentence and sentence:sub(first) or nil
end

---Splits prose, Markdown or JSON into sentences.
---@param content string
---@return string[]
function sources.sentences(content)
  local sentences, is_json, value = {}, false, nil
  if content:find("^%s*[[{]") then
    is_json, value = pcall(json.decode, content)
  end
  for _, line in ipairs(is_json and record(value, content) or {}) do
    add_in_pieces(line, sentences)
  end
  for _, block in ipairs(is_json and {} or blocks(content)) do
    local needs_lead = block.is_denied or block.lead and words.count(block.text) <= sources.short_item
    local own = block.in_words or needs_lead and block.lead .. " " .. block.text
    for _, sentence in ipairs(own and { own } or text.sentences(block.text)) do
      add_in_pieces(sentence, sentences)
    end
  end
  return sentences
end

local TEXT_FIELDS = { "text", "content", "page_content" }
---A table with any other field is a record, all of which is read.
local IS_ABOUT_TEXT = lists.set(text.words("text content page_content id title metadata score source type url page"))

---@param source any
---@return string content, table fields
local function content_of(source)
  if type(source) ~= "table" then
    return tostring(source), {}
  end
  local has_facts = false
  for name in pairs(source) do
    has_facts = has_facts or not IS_ABOUT_TEXT[name]
  end
  for _, name in ipairs(has_facts and {} or TEXT_FIELDS) do
    if type(source[name]) == "string" then
      return source[name], source
    end
  end
  return json.encode(source), {}
end

local sentences_of = memo(200, function(content)
  return sources.sentences(content)
end)

---A source is a text, a `claims.Document`, a table with `text` and perhaps `id` and `title`, or any other table, which
---is read as JSON.
---@param source any
---@param position integer Its id, unless it has one.
---@return claims.Document
function sources.document(source, position)
  if type(source) == "table" and type(source.sentences) == "table" and type(source.title) == "string" then
    return source.id and source or { id = tostring(position), title = source.title, sentences = source.sentences }
  end
  local content, fields = content_of(source)
  local title = type(fields.title) == "string" and fields.title or ""
  return { id = tostring(fields.id or position), title = title, sentences = sentences_of(content) }
end

---@class claims.Pool: claims.Document
---@field owners? { document: claims.Document, index: integer }[] Where each sentence is from.

---Joins documents into one, in which a claim can find a part of its evidence in each.
---@param documents claims.Document[]
---@return claims.Pool
function sources.pool(documents)
  if #documents == 1 then
    return documents[1] --[[@as claims.Pool]]
  end
  local pool = { id = "", title = "", sentences = {}, owners = {} }
  for _, document in ipairs(documents) do
    for position, sentence in ipairs(document.sentences) do
      table.insert(pool.sentences, sentence)
      table.insert(pool.owners, { document = document, index = position - 1 })
    end
  end
  return pool
end

return sources
