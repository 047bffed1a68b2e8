---Finds out whether a text is quoted from a document. Case and spacing make no difference.

local text = require("warrant.text")

local quoting = {}

---In words. A shorter phrase may be in a document by chance.
local SHORTEST_COPY = 4

---@type table<claims.Document, { body: string, sentences: string[] }>
local plain_forms = setmetatable({}, { __mode = "k" })

---@param document claims.Document
---@return { body: string, sentences: string[] }
local function plain_form(document)
  if not plain_forms[document] then
    local sentences = {}
    for _, sentence in ipairs(document.sentences) do
      sentences[#sentences + 1] = sentence ~= "" and text.normalize(sentence) or nil
    end
    local body = (" %s %s "):format(text.normalize(document.title), table.concat(sentences, " "))
    plain_forms[document] = { body = body, sentences = sentences }
  end
  return plain_forms[document]
end

---Whether `part` is in `body` without splitting a word or a number, as "4 mg" would split "24 mg".
---@param body string
---@param part string
---@return boolean
local function holds(body, part)
  local first, last = body:find(part, 1, true)
  while first and last do
    local before, after = body:sub(math.max(first - 2, 1), first), body:sub(last, last + 2)
    if not (before:find("%w%w$") or before:find("%d[.,]%d$") or after:find("^%w%w") or after:find("^%d[.,]%d")) then
      return true
    end
    first, last = body:find(part, first + 1, true)
  end
  return false
end

---The longest of `sentences` that `content` starts with.
---@param content string
---@param sentences string[]
---@return string?
local function leading(content, sentences)
  local longest
  for _, sentence in ipairs(sentences) do
    if #sentence > #(longest or "") and (content == sentence or content:sub(1, #sentence + 1) == sentence .. " ") then
      longest = sentence
    end
  end
  return longest
end

---Splits a text into sentences, and says of each whether the document has it. A rationale joins sentences that
---need not be neighbours, so the document's own are taken off first. The pieces are in normal form.
---@param content string
---@param document claims.Document
---@return { text: string, is_quoted: boolean }[]
function quoting.pieces(content, document)
  local form, pieces, starts = plain_form(document), {}, {}
  local rest = text.normalize(content)
  -- Sentences are found before the capitals go, and known afterwards by how much is left from each on.
  local position, upcoming = 1, 1
  for _, sentence in ipairs(text.sentences(content)) do
    local first, last = rest:find(text.normalize(sentence), position, true)
    starts[#starts + 1], position = first and #rest - first + 1, last and last + 1 or position
  end
  while rest ~= "" do
    while starts[upcoming] and starts[upcoming] >= #rest do
      upcoming = upcoming + 1
    end
    local piece = leading(rest, form.sentences) or text.trim(rest:sub(1, #rest - (starts[upcoming] or 0)))
    table.insert(pieces, { text = piece, is_quoted = holds(form.body, (piece:gsub("%.$", ""))) })
    rest = text.trim(rest:sub(#piece + 1))
  end
  return pieces
end

---@param content string
---@param document claims.Document
---@return boolean
function quoting.is_quoted(content, document)
  for _, piece in ipairs(quoting.pieces(content, document)) do
    if not piece.is_quoted then
      return false
    end
  end
  return true
end

---The first of the documents that a hypothesis is copied from.
---@param hypothesis string
---@param documents claims.Document[]
---@return claims.Document?
function quoting.copied_from(hypothesis, documents)
  for _, document in ipairs(#text.words(hypothesis) >= SHORTEST_COPY and documents or {}) do
    if quoting.is_quoted(hypothesis, document) then
      return document
    end
  end
end

return quoting
