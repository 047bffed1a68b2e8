-- Matches patterns against a sentence in lower case, in which `@` stands for a phrase such as "the given passages".

local lists = require("claims.lists")
local text = require("warrant.text")

local asides = {}

local NOUNS = lists.set(text.words("passage context source document text article excerpt snippet"))
---These name the sources only beside one of `GIVEN`.
local VAGUE_NOUNS = lists.set(text.words("data information"))
local GIVEN = lists.set(text.words("given provided retrieved above supplied structured"))
---The patterns backtrack, and no aside is in a sentence of more bytes than this.
local LONGEST = 1000
local MOST_ASIDES = 6

---@param lower string
---@param at integer
---@return integer? # The byte after the phrase for the sources that starts here.
local function source_phrase(lower, at)
  local is_given, word, after = false, lower:match("^(%a+)()", lower:match("^the ()", at) or at)
  while GIVEN[word] do
    is_given, word, after = true, lower:match("^ (%a+)()", after)
  end
  local following, further = lower:match("^ (%a+)()", after or #lower + 1)
  local noun = (word or ""):gsub("s$", "")
  -- "Article 5" is a law's, and no retrieved passage.
  local is_source = NOUNS[noun] and not (noun == "article" and lower:find("^ %d", after))
    or VAGUE_NOUNS[noun] and (is_given or GIVEN[following])
  return is_source and (GIVEN[following] and further or after) or nil
end

---@param sentence string
---@return string masked, integer[] positions The byte of the sentence for each byte of `masked`, and one past the end.
local function masked(sentence)
  local parts, positions, lower, at = {}, {}, sentence:lower(), 1
  while at <= #lower do
    local after = source_phrase(lower, at)
    local word = lower:match("^%a+", at) or lower:match("^’", at) or lower:sub(at, at)
    parts[#parts + 1] = after and "@" or word == "’" and "'" or word == "@" and "#" or word
    for offset = 0, #parts[#parts] - 1 do
      table.insert(positions, at + offset)
    end
    at = after or at + #word
  end
  table.insert(positions, at)
  return table.concat(parts), positions
end

---@param sentence string
---@param patterns string[]
---@return integer? first, integer? last The bytes of the sentence that the first such pattern matches.
function asides.find(sentence, patterns)
  local form, positions = masked(#sentence <= LONGEST and sentence or "")
  for _, pattern in ipairs(patterns) do
    local first, last = form:find(pattern)
    if first then
      return positions[first], positions[last + 1] - 1
    end
  end
end

---@param sentence string
---@param patterns string[]
---@return string # Without what they match.
function asides.remove(sentence, patterns)
  for _ = 1, MOST_ASIDES do
    local first, last = asides.find(sentence, patterns)
    if not (first and last) then
      break
    end
    sentence = sentence:sub(1, first - 1) .. sentence:sub(last + 1)
    sentence = first == 1 and not sentence:find("^%l+%u") and sentence:gsub("^%l", string.upper) or sentence
  end
  return sentence
end

return asides
