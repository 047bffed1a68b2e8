---Tells a real idea from a placeholder.

local text = require("warrant.text")

local substance = {}

substance.fields = { "motivation", "method" }

substance.fewest_characters = 150

local FEWEST_DISTINCT_WORDS = 12
---The same for an idea that may be short.
local FEWEST_IN_A_SENTENCE = 4
---Of its runs of three words. Padding repeats itself.
local LEAST_DISTINCT_SHARE = 0.5

---These are placeholders if they are all of a text's first clause. "Testing method robustness…" starts a real idea.
local OPENINGS = { todo = true, tbd = true, placeholder = true }

---Patterns on the folded text.
local STAND_INS = {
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
  " at least " .. substance.fewest_characters .. " characters ",
}
for _, filler in ipairs({ "test", "testing", "dummy", "placeholder", "sample", "example", "filler" }) do
  for _, field in ipairs({ "motivation", "method", "submission", "idea" }) do
    for _, ending in ipairs({ "", " text", " here" }) do
      OPENINGS[("%s %s%s"):format(filler, field, ending)] = true
    end
    table.insert(STAND_INS, ("^this is a %s %s "):format(filler, field))
  end
end

---A first sentence that has a pattern of each list tries the tool out.
local PROBE = {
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
  return OPENINGS[text.fold(clause):gsub(" %d+$", "")] or has_any(folded, PROBE[1]) and has_any(folded, PROBE[2])
end

---@param content any
---@param may_be_short? boolean
---@return string? fault
local function fault_of(content, may_be_short)
  if type(content) ~= "string" then
    return "is missing"
  end
  local length = text.length(text.normalize(content))
  if length < substance.fewest_characters and not may_be_short then
    return ("has %d characters, and needs %d"):format(length, substance.fewest_characters)
  end
  local folded = text.fold(content) .. " "
  local words, seen, distinct_words, distinct_runs = text.words(folded), {}, 0, 0
  for position, word in ipairs(words) do
    local three = ("%s %s %s"):format(word, words[position + 1], words[position + 2])
    distinct_words, distinct_runs = distinct_words + (seen[word] and 0 or 1), distinct_runs + (seen[three] and 0 or 1)
    seen[word], seen[three] = true, true
  end
  local fewest_words = may_be_short and FEWEST_IN_A_SENTENCE or FEWEST_DISTINCT_WORDS
  if distinct_words < fewest_words or distinct_runs < LEAST_DISTINCT_SHARE * #words then
    return "repeats itself or has too few words"
  end
  return (has_any(folded, STAND_INS) or opens_as_placeholder(content)) and "is a placeholder" or nil
end

---@class ideas.Idea
---@field motivation string
---@field method string

---Why an idea is not accepted, with what it holds, or nil.
---@param idea table
---@param may_be_short? boolean For a paper's own idea, which a person may have put in a line.
---@return string?
function substance.complaint(idea, may_be_short)
  local faults = {}
  for _, field in ipairs(substance.fields) do
    local fault, content = fault_of(idea[field], may_be_short), idea[field]
    local shown = type(content) == "string" and (': "%s"'):format(text.span(content, 0, 200)) or ""
    faults[#faults + 1] = fault and ("the %s %s%s"):format(field, fault, shown)
  end
  if #faults == 0 and text.fold(idea.motivation) == text.fold(idea.method) then
    return ('the motivation and the method are the same text: "%s"'):format(text.span(idea.method, 0, 200))
  end
  return faults[1] and table.concat(faults, "; ")
end

---@param value any
---@return ideas.Idea? idea Nil unless it has both texts.
function substance.read(value)
  if type(value) == "table" and type(value.motivation) == "string" and type(value.method) == "string" then
    return { motivation = value.motivation, method = value.method }
  end
end

---The JSON Schema of an idea.
substance.schema = {
  type = "object",
  required = substance.fields,
  properties = {
    motivation = { type = "string", description = "The gap, and why it matters: one paragraph" },
    method = { type = "string", description = "What would be done about it: one paragraph" },
  },
}

return substance
