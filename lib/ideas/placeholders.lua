-- Recognises text that only fills the place of an idea. `ideas.substance` sets the limits for a model's idea.

local text = require("warrant.text")

local placeholders = {}

---@class ideas.SubstanceRules
---@field min_characters integer The length that a model is asked for.
---@field may_be_short? boolean Accepts less than that length.
---@field min_distinct_words integer
---@field min_distinct_trigrams number The share of a text's runs of three words that must be distinct.
---@field patterns string[] Further Lua patterns that mark a placeholder.

---These mark a placeholder only if they are a text's whole first clause. "Testing method robustness…" is a real idea.
local OPENINGS = { todo = true, tbd = true, placeholder = true }

---Lua patterns, matched in lower case and without punctuation.
local PHRASES = {
  "lorem ipsum",
  "^placeholder text ",
  "^this is %a* ?a placeholder ",
  "^this is %a* ?a test of the submi",
  "^this is just a test ",
  "^this is only a test ",
  " motivation goes here ",
  " method goes here ",
  "^%a+ your motivation here ",
  "^%a+ your method here ",
  " minimum %a* ?length requirement",
  " minimum character %a+ ",
}
for _, filler in ipairs({ "test", "testing", "dummy", "placeholder", "sample", "example", "filler" }) do
  for _, field in ipairs({ "motivation", "method", "submission", "idea" }) do
    for _, ending in ipairs({ "", " text", " here" }) do
      OPENINGS[("%s %s%s"):format(filler, field, ending)] = true
    end
    table.insert(PHRASES, ("^this is a %s %s "):format(filler, field))
  end
end

---A first sentence that matches a pattern of each list is only trying out the tool.
local TOOL_TEST = {
  { " test ", " testing ", " check ", " checking ", " trying ", " dummy ", " placeholder " },
  {
    " the submit %a* ?tool ",
    " the submi%a+ function ",
    " submit idea ",
    " the submission tool ",
    " this submission ",
    " accepts this ",
    " long enough to pass ",
    " long enough to be accepted ",
    " for testing purposes ",
  },
}

---@param folded string
---@param patterns string[]
---@return boolean
local function has_any(folded, patterns)
  for _, pattern in ipairs(patterns) do
    if folded:find(pattern) then
      return true
    end
  end
  return false
end

---@param content string
---@return boolean
local function opens_as_placeholder(content)
  local sentence = text.sentences(content)[1] or ""
  local clause = sentence:gsub(" %- ", ":"):gsub("—", ":"):gsub("–", ":"):match("%w[^.:;!,(%]\n]*") or ""
  local folded = (" %s "):format(text.fold(sentence))
  return OPENINGS[text.fold(clause):gsub(" %d+$", "")]
    or has_any(folded, TOOL_TEST[1]) and has_any(folded, TOOL_TEST[2])
end

---@param content any
---@param rules ideas.SubstanceRules
---@return string? problem
local function field_problem(content, rules)
  if type(content) ~= "string" then
    return "is missing"
  end
  local length = text.length(text.normalize(content))
  if length < rules.min_characters and not rules.may_be_short then
    return ("has %d characters, and needs %d"):format(length, rules.min_characters)
  end
  local folded = text.fold(content) .. " "
  local words, seen, distinct_words, trigrams = text.words(folded), {}, 0, 0
  for position, word in ipairs(words) do
    local trigram = ("%s %s %s"):format(word, words[position + 1], words[position + 2])
    distinct_words, trigrams = distinct_words + (seen[word] and 0 or 1), trigrams + (seen[trigram] and 0 or 1)
    seen[word], seen[trigram] = true, true
  end
  if distinct_words < rules.min_distinct_words or trigrams < rules.min_distinct_trigrams * #words then
    return "repeats itself or has too few words"
  end
  local quotes_limit = folded:find((" at least %d characters "):format(rules.min_characters))
  local has_phrase = quotes_limit or has_any(folded, PHRASES) or has_any(folded, rules.patterns)
  return (has_phrase or opens_as_placeholder(content)) and "is a placeholder" or nil
end

---Why an idea is refused, or nil. Models read this message, so rewording it changes their episodes.
---@param idea table
---@param fields string[]
---@param rules ideas.SubstanceRules
---@return string?
function placeholders.problem(idea, fields, rules)
  local problems = {}
  for _, field in ipairs(fields) do
    local problem, content = field_problem(idea[field], rules), idea[field]
    local shown = type(content) == "string" and (': "%s"'):format(text.span(content, 0, 200)) or ""
    problems[#problems + 1] = problem and ("the %s %s%s"):format(field, problem, shown)
  end
  if #problems == 0 and text.fold(idea.motivation) == text.fold(idea.method) then
    return ('the motivation and the method are the same text: "%s"'):format(text.span(idea.method, 0, 200))
  end
  return problems[1] and table.concat(problems, "; ")
end

return placeholders
