---Decides which sentences of a text assert something, and rewords each so that it can be checked alone. Its word lists
---are English. In another language every sentence is checked as it stands.

local asides = require("claims.reading.asides")
local blocks = require("claims.reading.blocks")
local pronouns = require("claims.reading.pronouns")
local text = require("warrant.text")
local words = require("claims.words")

local statements = {}

---An item of a list with no more words than this is checked with the line that introduces the list, and so is a whole
---answer with its question.
statements.fragment_words = 5

---A heading with more words than this is checked, and so is one with a number.
statements.heading_words = 7

---Lua patterns, with `(a|b)` for either of two words.
---@param ... string
---@return string[]
local function patterns(...)
  local all = {}
  for _, form in ipairs({ ... }) do
    local before, choices, after = form:match("^(.-)%(([^()]*|[^()]*)%)(.*)$")
    for choice in (choices and choices .. "|" or ""):gmatch("([^|]*)|") do
      local expanded = patterns(before .. choice .. after)
      table.move(expanded, 1, #expanded, #all + 1, all)
    end
    all[#all + 1] = not choices and form or nil
  end
  return all
end

---Patterns for a sentence that asserts nothing: courtesy, or a report that the answer was not found. They match in
---lower case, and `@` is a phrase for the sources, such as "the given passages".
statements.empty = patterns(
  "^%a+ question%p*$",
  "^(good luck|thanks|thank you|i'm sorry|i am sorry)%p*$",
  "^(thanks|thank you) for (asking|your question)%p*$",
  "^(i |)hope (this|that|it) (helps|answers your question|was helpful)%p*$",
  "^(please |)(let me know|feel free to ask) if you",
  "^if you (have|need) [%a ]*, (please |)(let me know|feel free to ask)%p*$",
  "^(i can|i'd be happy to|i'm happy to|i would be happy to) help(| you)(| with that)%p*$",
  "^(|i am |i'm )unable to answer",
  "^i (cannot|can't|am not able to) answer",
  "^i (don't|do not) know",
  "^i (cannot|can't|could not|couldn't) find",
  "^[%a ]* cannot be (answered|determined) (based on|from) @%p*$",
  "^there is no (information|mention) .* in @%p*$",
  "^@[ %d]*(do|does)(n't| not) (|%a+ly )(address|answer|contain|give|include|mention|provide|say|specify|state)%f[%A]",
  "^here[%a' ]* summary[^:]*$"
)

---No sentence counts as empty if it has one of these, since it may go on to assert something.
local GOES_ON = patterns("%f[%a](but|although|though|however|so|because|instead|yet|which)%f[%A]", "[;$€£]")

---These are courtesy before an answer, and the answer if nothing follows.
local ASSENT = patterns("^(sure|certainly|of course|absolutely)%p*$")

---Patterns for the parts of a sentence that only point to the sources, or join it to the one before.
statements.asides = patterns(
  "^(based on|according to|in|as %a+ in) @[%d ]*, ",
  "%f[@]@[%d ]*(also |specifically |)(state|say|mention|note|explain|report|suggest)s? that ",
  "^@ %d+: ",
  "^(note: |note that |it is important to note that )",
  ",? (as %a+ in|according to) @ %d%d?%f[%p]",
  " ?%((see |from |as %a+ in |)@:? %d[%d@, &-]*%)",
  " ?%((see |from |)@ %d+ and [%d@ ]*%)",
  "%f[%s[] ?%[(%^|@ |)[1-9]%d?%]",
  "%f[%s[] ?%[[1-9]%d?[,-] ?[%d, ]*%]%f[.\0]",
  "^(additionally|also|finally|furthermore|however|in addition|in conclusion|in summary|moreover|overall|therefore), ",
  "^sure, "
)

---A line that ends in a colon only introduces what follows if it starts so, speaks of the sources, or breaks off.
local INTRODUCTIONS = patterns("^(here|below|the following)%f[%A]", "@", "^%D*%f[%a](is|are|as follows|steps):$")
---Or if it has one of these words, and no name or number.
local INTRODUCING = patterns("%f[%a](following|follows|follow|below|summary|overview|steps|include|includes)%f[%A]")

---@param sentence string
---@return string
local function plain(sentence)
  sentence = sentence:gsub("%s+", " "):gsub("%*%*", ""):gsub("`", "")
  -- In "the range is [1, 10]" the brackets are no citation.
  local is_value = sentence:find("%f[%a]is %[") or sentence:find("%f[%a]are %[") or sentence:find("%f[%a]of %[")
  sentence = is_value and sentence or asides.remove(sentence, statements.asides)
  -- The judge sees its evidence as one text, with no numbers.
  return (sentence:gsub("%f[%a]([Pp])assage %d%d?%f[%D]", { P = "The text", p = "the text" }))
end

---@param sentence string Without its asides.
---@return boolean
local function asserts(sentence)
  if text.fold(sentence) == "" or sentence:find("%?$") then
    return false
  elseif sentence:find(":$") then
    local is_bare = asides.find(sentence, INTRODUCING) and not sentence:find("%d") and not sentence:find(" %u")
    return not (is_bare or asides.find(sentence, INTRODUCTIONS) or words.count(sentence) <= statements.fragment_words)
  end
  return not asides.find(sentence, statements.empty) or asides.find(sentence, GOES_ON) ~= nil
end

---@param heading string
---@return boolean
local function is_statement(heading)
  local bare = heading:gsub("%*", ""):gsub("^%a* ?%d+[.:)] ", "")
  return words.count(bare) > statements.heading_words or bare:find("%d") ~= nil or bare:find("^[Aa]nswer: %S") ~= nil
end

---@param lead string
---@return string
local function as_label(lead)
  return (plain(lead):gsub("^[Hh]ere %a+ ", ""):gsub("^[Hh]ere's ", ""):gsub(":$", "")) .. ": "
end

---@class claims.Statement: warrant.Span
---@field claim? string What the judge is asked. Nil if the sentence asserts nothing.

---Splits a text into its sentences, list items and table rows.
---@param content string
---@param question? string What the text answers.
---@return claims.Statement[]
function statements.of(content, question)
  local found, all, subject, has_claim = {}, blocks(content), nil, false
  for position, block in ipairs(all) do
    local is_last = position == #all
    local is_prose = block.kind == "paragraph"
      or block.kind == "item"
      or block.kind == "heading" and (is_last or is_statement(block.text))
    local spans = is_prose and text.sentence_spans(block.text)
      or { { text = block.text, start = 0, length = text.length(block.text) } }
    for number, span in ipairs(spans) do
      local claim = (is_prose or block.in_words) and plain(block.in_words or span.text)
      local statement = { text = span.text, start = block.start + span.start, length = span.length }
      local is_whole_answer = question and not has_claim and is_last and number == #spans
      if claim and asserts(claim) and (is_whole_answer or not asides.find(claim, ASSENT)) then
        local is_fragment = words.count(claim) <= statements.fragment_words and not pronouns.starts(claim)
        if block.lead and number == 1 and (is_fragment and #spans == 1 or block.is_denied) then
          claim = as_label(block.lead) .. claim
        elseif is_fragment and question and not has_claim then
          claim = ('The answer to "%s" is: %s'):format(question, claim)
        elseif pronouns.starts(claim) then
          claim = pronouns.resolve(claim, subject)
          subject = pronouns.subject(claim)
        else
          subject = pronouns.subject(claim)
        end
        statement.claim, has_claim = claim, true
      end
      table.insert(found, statement)
    end
  end
  return found
end

return statements
