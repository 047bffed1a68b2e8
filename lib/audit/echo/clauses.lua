-- Splits a text into clauses of words, by the punctuation of any script.

local text = require("warrant.text")
local writing_systems = require("audit.echo.writing_systems")

local clauses = {}

---@class audit.Word
---@field text string Normalised.
---@field is_name boolean It has a digit, or a capital that does not start its clause.

---@class audit.Clause
---@field words audit.Word[]
---@field line string Its words with a space around each, or with none in a script that has no spaces.
---@field mark "question"|"stop"|"colon"|"pause" What ends it.

---If several marks come in a row, the first in this list counts.
local MARKS = {
  { name = "question", signs = { "?", "？", "؟" } },
  { name = "colon", signs = { ":", "：" } },
  { name = "stop", signs = { ".", "!", "。", "！", "।", "…", "\n" } },
  { name = "pause", signs = { ",", ";", "，", "；", "、", "،", "—", "–", "(" } },
}

---Signs of money and of mathematics, which can be a whole answer, as ranges of code points.
local SYMBOLS = { { 0x23, 0x26 }, { 0x40, 0x40 }, { 0xA2, 0xA5 }, { 0x20A0, 0x20CF }, { 0x2200, 0x22FF } }

---@param gap string
---@return string?
local function mark_in(gap)
  for _, mark in ipairs(MARKS) do
    for _, sign in ipairs(mark.signs) do
      if gap:find(sign, 1, true) then
        return mark.name
      end
    end
  end
end

---@param gap string
---@param words audit.Word[]
local function add_symbols(gap, words)
  for _, code in utf8.codes(gap) do
    for _, range in ipairs(SYMBOLS) do
      words[#words + 1] = code >= range[1] and code <= range[2] and { text = utf8.char(code), is_name = false } or nil
    end
  end
end

---@param words audit.Word[]
---@return string
function clauses.line(words)
  local parts = {}
  for position, word in ipairs(words) do
    parts[position] = writing_systems.is_unspaced(word.text) and word.text or (" %s "):format(word.text)
  end
  return (table.concat(parts):gsub("  ", " "))
end

---@param content string
---@return audit.Clause[]
function clauses.of(content)
  local all, words, from = {}, {}, 1
  ---@param gap string
  ---@param mark? string
  local function pass(gap, mark)
    add_symbols(gap, words)
    if mark and #words > 0 then
      all[#all + 1], words = { words = words, line = clauses.line(words), mark = mark }, {}
    end
  end
  for _, word in ipairs(text.words(content)) do
    local first, last = content:find(word, from, true)
    local gap = content:sub(from, first - 1)
    pass(gap, mark_in(gap))
    local is_capitalised = #words > 0 and text.length(word) > 1 and text.lower(word) ~= word
    table.insert(words, { text = text.normalize(word), is_name = is_capitalised or word:find("%d") ~= nil })
    from = last + 1
  end
  pass(content:sub(from), mark_in(content:sub(from)) or "stop")
  return all
end

---Whether a line has the phrase. Korean joins endings to its words, so there a word's start is enough.
---@param line string
---@param phrase string
---@return boolean
function clauses.has(line, phrase)
  local code = utf8.codepoint(phrase)
  local form = writing_systems.is_unspaced(phrase) and "%s" or code >= 0xAC00 and code <= 0xD7A3 and " %s" or " %s "
  return line:find(form:format(phrase), 1, true) ~= nil
end

return clauses
