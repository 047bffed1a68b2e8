-- Finds out whether a text is quoted from a document. Case and spacing make no difference.
-- To choose the sentences that a verdict shows, see `claims.quotes`.

local negation = require("claims.negation")
local text = require("warrant.text")

local quoting = {}

---In words. A shorter phrase may be in a document by chance.
local SHORTEST_COPY = 4

---Of a longer sentence, only so many bytes on either side of a quote are read.
local CONTEXT = 600

---@class claims.PlainForm
---@field sentences string[]
---@field body string The title and the sentences.
---@field folded? string `body` without its punctuation, once that has been needed.
---@field lines string The same bytes, with a line break around each of those.

---@type table<claims.Document, claims.PlainForm>
local plain_forms = setmetatable({}, { __mode = "k" })

---@param document claims.Document
---@return claims.PlainForm
local function plain_form(document)
  if not plain_forms[document] then
    local sentences = {}
    for _, sentence in ipairs(document.sentences) do
      sentences[#sentences + 1] = sentence ~= "" and text.normalize(sentence) or nil
    end
    local lines = ("\n%s\n%s\n"):format(text.normalize(document.title), table.concat(sentences, "\n"))
    plain_forms[document] = { body = lines:gsub("\n", " "), lines = lines, sentences = sentences }
  end
  return plain_forms[document]
end

---Whether these bytes of `body` split a word or a number, as "4 mg" would split "24 mg".
---@param body string
---@param first integer
---@param last integer
---@return boolean
local function splits_a_word(body, first, last)
  local before, after = body:sub(math.max(first - 2, 1), first), body:sub(last, last + 2)
  return (before:find("%w%w$") or before:find("%d[.,]%d$") or after:find("^%w%w") or after:find("^%d[.,]%d")) ~= nil
end

---The rest of the sentence that these bytes are in.
---@param lines string
---@param first integer
---@param last integer
---@return string before, string after
local function around(lines, first, last)
  local start = utf8.offset(lines, 0, math.max(first - CONTEXT, 1))
  local finish = utf8.offset(lines, 0, math.min(last + CONTEXT, #lines))
  return lines:sub(start, first - 1):gsub("^.*\n", ""), lines:sub(last + 1, finish - 1):match("^[^\n]*")
end

---@class claims.QuotePiece
---@field text string
---@field is_quoted boolean The document has these words in this order.
---@field whole? string The sentence that it is only a part of.
---@field is_misleading? boolean The rest of that sentence denies or doubts it.
---@field is_misquoted? boolean It is not a quote, and its text puts words in quotation marks that the document lacks.

---Of several places that have it, the fairest counts.
---@param content string
---@param form claims.PlainForm
---@return claims.QuotePiece
local function looked_up(content, form)
  local part, piece = content:gsub("%.$", ""), { text = content, is_quoted = false }
  local first, last = form.body:find(part, 1, true)
  while first and last and part ~= "" do
    if not splits_a_word(form.body, first, last) then
      local before, after = around(form.lines, first, last)
      if before == "" and (after == "" or after == ".") then
        return { text = content, is_quoted = true }
      elseif not piece.is_quoted or piece.is_misleading then
        piece.is_quoted, piece.whole = true, before .. part .. after
        piece.is_misleading = negation.is_cut_off(before, after)
      end
    end
    first, last = form.body:find(part, first + 1, true)
  end
  return piece
end

---@param content string
---@return string
local function without_quotation_marks(content)
  return content:match('^"([^"]+)"%.?$') or content:match("^\u{201C}(.+)\u{201D}%.?$") or content
end

---Patterns for what stands in quotation marks. Single ones count only around a whole text, since they are also
---apostrophes. A zero byte stands for each end of the text.
local MARKED = { '%f[%w"]"(.-)"', "“(.-)”", "„(.-)“", "«(.-)»", "\0'(.+)'%.?\0", "\0‘(.+)’%.?\0" }

---A quote may leave words out with an ellipsis, put its own in square brackets, and differ in punctuation.
---@param content string
---@param form claims.PlainForm
---@return boolean
local function has_false_quote(content, form)
  for _, pattern in ipairs(MARKED) do
    for marked in ("\0" .. content .. "\0"):gmatch(pattern) do
      form.folded = form.folded or (" %s "):format(text.fold(form.body))
      for stretch in marked:gsub("%b[]", "\n"):gsub("%. ?%. ?%.", "\n"):gsub("…", "\n"):gmatch("[^\n]+") do
        for _, sentence in ipairs(text.sentences(stretch)) do
          local words = text.fold(sentence)
          if words ~= "" and not form.folded:find((" %s "):format(words), 1, true) then
            return true
          end
        end
      end
    end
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
---@return claims.QuotePiece[]
function quoting.pieces(content, document)
  local form, pieces, starts = plain_form(document), {}, {}
  local is_misquoted = has_false_quote(content, form)
  content = without_quotation_marks(content)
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
    local found = looked_up(piece, form)
    found.is_misquoted = is_misquoted and not found.is_quoted or nil
    table.insert(pieces, found)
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
