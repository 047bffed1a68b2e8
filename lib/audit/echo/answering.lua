-- Decides whether an output that resembles its question also answers it. It uses no model, since it must work in a turn
-- that was stopped. It does not judge whether the answer is right.

local clauses = require("audit.echo.clauses")
local text = require("warrant.text")
local wording = require("audit.echo.wording")
local writing_systems = require("audit.echo.writing_systems")

---Two words with the same first characters are forms of one word.
local STEM_LENGTH = 4

---@type table<string, "chatter"|"assent"|"small">
local KINDS = {}
for _, kind in ipairs({ "chatter", "assent", "small" }) do
  for _, word in ipairs(wording[kind]) do
    KINDS[word] = kind
  end
end

---@param line string
---@param phrases string[]
---@param except? string A line whose phrases do not count.
---@return boolean
local function has_any(line, phrases, except)
  for _, phrase in ipairs(phrases) do
    if clauses.has(line, phrase) and not (except and clauses.has(except, phrase)) then
      return true
    end
  end
  return false
end

---@param word string
---@return string
local function stem(word)
  return word:find("%d") and word or text.span(word, 0, STEM_LENGTH)
end

---@param list audit.Clause[]
---@return audit.Word[] words, table<string, integer> counts
local function words_of(list)
  local words, counts = {}, {}
  for _, clause in ipairs(list) do
    for _, word in ipairs(clause.words) do
      words[#words + 1], counts[word.text] = word, (counts[word.text] or 0) + 1
    end
  end
  return words, counts
end

---@class audit.ParsedQuestion
---@field line string
---@field size integer
---@field counts table<string, integer>
---@field dropped table<string, boolean> The stems of its words that the output lacks.
---@field is_open boolean It wants more than yes or no.
---@field is_closed boolean

---@param question string
---@param output audit.Clause[]
---@return audit.ParsedQuestion
local function parse_question(question, output)
  local all = clauses.of(question)
  local words, counts = words_of(all)
  local line, dropped, kept = clauses.line(words), {}, select(2, words_of(output))
  for _, word in ipairs(words) do
    dropped[stem(word.text)] = dropped[stem(word.text)] or not kept[word.text] or nil
  end
  local is_open, has_mark = has_any(line, wording.open), false
  for _, clause in ipairs(all) do
    has_mark = has_mark or clause.mark == "question"
  end
  return {
    line = line,
    size = #words,
    counts = counts,
    dropped = dropped,
    is_open = is_open,
    is_closed = has_mark and not is_open,
  }
end

---@param word audit.Word
---@return boolean
local function has_content(word)
  return word.is_name or KINDS[word.text] ~= "small" and not writing_systems.is_unspaced(word.text)
end

---@param clause audit.Clause
---@param asked audit.ParsedQuestion
---@return audit.Word[] added Its words that are not the question's.
---@return audit.Word[] tail Those of them that follow all of the question's.
local function added_by(clause, asked)
  local added, tail, used, repeated = {}, {}, {}, {}
  for _, word in ipairs(clause.words) do
    local count = asked.counts[word.text]
    used[word.text] = (used[word.text] or 0) + 1
    if count or asked.dropped[stem(word.text)] then
      tail, repeated[#repeated + 1] = {}, count and used[word.text] > count and word or nil
    else
      added[#added + 1], tail[#tail + 1] = word, word
    end
  end
  -- "10 minus 5 is 5" and "The plural of sheep is sheep" answer with a word of their question.
  added[#added + 1] = #repeated == 1 and has_content(repeated[1]) and repeated[1] or nil
  return added, tail
end

---@param words audit.Word[]
---@param asked audit.ParsedQuestion
---@return boolean is_empty None of them has content.
---@return boolean is_chatter And one is chatter. Small words alone may be an answer, as "One" is.
local function says_nothing(words, asked)
  local has_chatter = false
  for _, word in ipairs(words) do
    local kind = KINDS[word.text:gsub("’", "'")]
    if not kind or kind == "assent" and asked.is_closed then
      return false, false
    end
    has_chatter = has_chatter or kind ~= "small" and not asked.counts[word.text]
  end
  return true, has_chatter
end

---Whether a clause that speaks of the question goes on to answer it, as in "the answer to your question is 7".
---@param tail audit.Word[]
---@param may_be_any boolean The clause has just restated the question, with no word changed.
---@return boolean
local function ends_in_answer(tail, may_be_any)
  for _, word in ipairs(tail) do
    if word.is_name and not has_any(clauses.line({ word }), wording.asking) then
      return true
    end
  end
  return may_be_any and #tail > 0 and not has_any(clauses.line(tail), wording.asking)
end

---Whether a statement in the question's own words affirms it, or picks one of its choices.
---@param clause audit.Clause
---@param asked audit.ParsedQuestion
---@return boolean
local function decides(clause, asked)
  if has_any(asked.line, wording.choice) then
    return not has_any(clause.line, wording.choice) and not has_any(clause.line, wording.open)
  end
  -- A statement changes the order of a question's words, or drops the one that made it a question.
  return asked.is_closed and (#clause.words == asked.size - 1 or not asked.line:find(clause.line, 1, true))
end

---How many words the output adds as its answer, at least 1, or nil if it gives none. Whatever comes before a repeated
---question is a lead-in, unless it is itself a restatement with an answer.
---@param question string
---@param output string
---@return number? size A character of a script with no spaces is half a word.
return function(question, output)
  local all = clauses.of(output)
  local asked, size, has_answer = parse_question(question, all), nil, false
  local follows_asking, follows_colon, has_restated = false, false, false
  for position, clause in ipairs(all) do
    local added, tail = added_by(clause, asked)
    local shared = #clause.words - #added
    local restates = shared >= math.min(asked.size, 2) and 2 * shared >= math.min(asked.size, #clause.words)
    local is_asking = has_any(clause.line, wording.asking, asked.line)
    local is_quoted = clause.line == asked.line and (not asked.is_closed or follows_colon)
      or follows_asking and restates and asked.is_open and has_any(clause.line, wording.open)
    -- As in "I will explain how tides work".
    local is_wrapped = #added > 0 and clause.line:find(asked.line, 1, true) and says_nothing(added, asked)
    -- As "Answer:" is.
    local is_label = clause.mark == "colon" and not restates and (has_restated or position == #all)
    local is_chatter = #all > 1 and select(2, says_nothing(clause.words, asked))
    local answer = nil
    if clause.mark == "question" or is_asking or is_quoted or is_wrapped then
      size, has_restated = (has_answer or not restates) and size or nil, has_restated or restates
      local may_be_any = restates and not next(asked.dropped)
      answer = clause.mark ~= "question" and not is_wrapped and ends_in_answer(tail, may_be_any) and tail
    elseif not (is_label or is_chatter) then
      local is_one_word = has_restated and #clause.words == 1 and has_content(clause.words[1])
      answer = (#added > 0 or is_one_word or decides(clause, asked)) and added
    end
    if answer then
      size, has_answer = size or 0, has_answer or restates
      for _, word in ipairs(answer) do
        size = size + (writing_systems.is_unspaced(word.text) and 0.5 or 1)
      end
    end
    follows_asking, follows_colon = is_asking and clause.mark ~= "stop", clause.mark == "colon"
  end
  return size and math.max(size, 1)
end
