---Finds a negation that a quote or a near-quote has lost or gained. It uses lists of English words and no model,
---because natural language inference (NLI) models tend to accept whatever repeats the words of its source.

local text = require("warrant.text")

local negation = {}

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

local NEGATIONS = set_of([[not no never neither nor none nothing nobody cannot without non unable hardly
  lack lacks lacked lacking absence]])

---Words that mark a statement as doubted.
local DOUBTS = set_of([[whether if unless unlikely unclear unknown uncertain unproven unfounded untrue false wrong
  incorrect mistaken myth misconception doubt doubtful]])

---Words that report or reject a clause that follows with "that", and so do not assert it.
local REPORTS = set_of([[hypothesized hypothesised speculated assumed believed thought claimed expected tested
  refute refutes refuted reject rejects rejected disprove disproves disproved deny denies denied contradict contradicts
  challenge challenges against little insufficient]])

---Nouns as in "the idea that ...", which the rest of the sentence may go on to reject.
local IDEAS = set_of("idea belief claim notion hypothesis assumption suggestion theory view possibility evidence")

local CLAUSE_ENDS = set_of("; : but whereas while although though however yet because")
local PAUSES = set_of(", and")
local PREPOSITIONS = set_of("in among for with at after during")
local AUXILIARIES = set_of("is are was were be been has have had do does did can could will would remains proved")
local FUNCTION_WORDS = set_of("a an the of to or by on its their any some that also both either")

---Words and the marks between clauses, without what is in brackets.
---@param content string
---@return string[]
local function tokens(content)
  local plain = text.normalize(content):gsub("\u{2019}", "'"):gsub("%b()", " "):gsub("n't%f[%A]", " not")
  plain = plain:gsub("%f[%a]not only%f[%A]", " "):gsub("%f[%a]fail%a?%a? to%f[%A]", " not ")
  local found = {}
  for token in plain:gsub("([;:,])%f[%s\0]", " %1 "):gsub("[^%w;:,\128-\255]", " "):gmatch("%S+") do
    table.insert(found, token)
  end
  return found
end

---Whether the words before a part of a sentence deny or doubt it, and whether they introduce it as an idea.
---@param words string[]
---@return boolean is_denied, boolean is_idea
local function introduction(words)
  local is_paused, is_reported, is_idea = false, false, false
  for position = #words, 1, -1 do
    local word = words[position]
    if CLAUSE_ENDS[word] then
      break
    elseif word == "that" or word == "whether" then
      is_paused, is_reported, is_idea = false, true, is_idea or IDEAS[words[position - 1]] == true
    end
    is_paused = is_paused or PAUSES[word]
    local denies = NEGATIONS[word] and (word ~= "non" or position == #words) or DOUBTS[word]
    if not is_paused and (denies or is_reported and REPORTS[word]) then
      return true, is_idea
    end
  end
  return false, is_idea
end

---Whether the words before or after a quote deny or doubt it, as "There is no evidence that" does.
---@param before string
---@param after string
---@return boolean
function negation.is_cut_off(before, after)
  local is_denied, is_idea = introduction(tokens(before))
  if is_denied or after:find("%?%s*$") then
    return true
  end
  for _, word in ipairs(tokens(after)) do
    if NEGATIONS[word] and word ~= "without" and word ~= "non" or DOUBTS[word] or is_idea and REPORTS[word] then
      return true
    elseif not (is_idea or AUXILIARIES[word] or word == "in") then
      break
    end
  end
  return false
end

---@param word string
---@return string? stem Nil for a word that says nothing by itself.
local function stem_of(word)
  local is_minor = FUNCTION_WORDS[word] or AUXILIARIES[word] or PREPOSITIONS[word] or PAUSES[word] or CLAUSE_ENDS[word]
  return not is_minor and (word:gsub("ing$", ""):gsub("ed$", ""):gsub("s$", ""):gsub("e$", "")) or nil
end

---@class claims.Polarity
---@field stems table<string, true>
---@field sequence string[] The same, in their order.
---@field affirmed table<string, true> The stems that occur outside every negation.
---@field negated string[][] For each negation, the stems that it governs.

---@param content string
---@return claims.Polarity
local function polarity_of(content)
  local found, scope, is_clause, is_prefix =
    { stems = {}, sequence = {}, affirmed = {}, negated = {} }, nil, false, false
  for _, word in ipairs(tokens(content)) do
    is_clause = is_clause or word == "that"
    if word == "nor" and #found.negated > 0 then
      scope = found.negated[#found.negated]
    elseif NEGATIONS[word] then
      scope, is_clause, is_prefix = {}, false, word == "non"
      table.insert(found.negated, scope)
    elseif CLAUSE_ENDS[word] or not is_clause and (PAUSES[word] or PREPOSITIONS[word]) and scope and scope[1] then
      scope = nil
    else
      local stem = stem_of(word)
      found.sequence[#found.sequence + 1] = stem
      if stem and scope then
        found.stems[stem], scope[#scope + 1] = true, stem
        scope = not is_prefix and scope or nil
      elseif stem then
        found.stems[stem], found.affirmed[stem] = true, true
      end
    end
  end
  return found
end

---@param content string
---@return integer
function negation.count(content)
  return #polarity_of(content).negated
end

---@param own claims.Polarity
---@param source claims.Polarity
---@return boolean? # Nil if it has a word that the source lacks, which may stand for a negation.
local function agrees(own, source)
  if table.concat(own.sequence, " ") == table.concat(source.sequence, " ") then
    return #own.negated == #source.negated
  end
  for stem in pairs(own.stems) do
    if not source.stems[stem] then
      return nil
    end
  end
  local fewest, most = 0, 0
  for _, scope in ipairs(source.negated) do
    local must, may = false, #scope == 0
    for _, stem in ipairs(scope) do
      must, may = must or own.stems[stem] and not source.affirmed[stem], may or own.stems[stem]
    end
    fewest, most = fewest + (must and 1 or 0), most + (may and 1 or 0)
  end
  return #own.negated >= fewest and #own.negated <= most
end

---Whether a text uses only the words of one of these sentences, and drops one of its negations or adds one.
---@param content string
---@param sentences { text: string }[]
---@return boolean
function negation.is_changed(content, sentences)
  local own, is_changed = polarity_of(content), false
  for _, sentence in ipairs(next(own.stems) and sentences or {}) do
    local is_same = agrees(own, polarity_of(sentence.text))
    if is_same then
      return false
    end
    is_changed = is_changed or is_same == false
  end
  return is_changed
end

return negation
