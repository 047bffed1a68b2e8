-- Finds a number that a sentence of evidence gives differently from its document.

local lists = require("claims.lists")
local number_words = require("claims.number_words")
local numbers = require("claims.numbers")

local changed_numbers = {}

---Evidence rewords a sentence if that has this share of its words, and nearly quotes it with the second.
local LEAST_SHARED, NEARLY_ALL = 0.5, 0.7

---@param content string
---@param known { value: number }[]
---@return claims.Number?
local function missing_number(content, known)
  return lists.find(numbers.find(content), function(number)
    return not numbers.is_among(number, known)
  end)
end

---A number that `sentence` lacks, in the place of one of the same unit that it has.
---@param content string
---@param sentence string
---@return claims.Number?
local function replacement(content, sentence)
  local own, stated, is_dropped = numbers.find(content), numbers.stated(sentence), {}
  for _, number in ipairs(numbers.find(sentence)) do
    is_dropped[number.unit] = is_dropped[number.unit] or not numbers.is_among(number, own)
  end
  return lists.find(own, function(number)
    return number.unit ~= "" and is_dropped[number.unit] and not numbers.is_among(number, stated)
  end)
end

---A quote must have its own sentence's numbers. A rewording may draw on the whole document.
---@param content string One sentence of evidence, which is not a quote.
---@param document claims.Document
---@return claims.Number? number, string? original
function changed_numbers.in_digits(content, document)
  if not content:find("%d") then
    return nil
  end
  local masked, changed, original = numbers.masked(content), nil, nil
  for _, sentence in ipairs(document.sentences) do
    if numbers.masked(sentence):find(masked, 1, true) then
      -- The words are the same, so one of them cannot stand for a figure.
      changed = missing_number(content, numbers.find(sentence)) or numbers.out_of_place(content, sentence)
      original = sentence
      if not changed then
        return nil
      end
    end
  end
  if changed then
    return changed, original
  end
  local nearest, share = numbers.nearest_sentence(content, document.sentences)
  if not nearest or share < LEAST_SHARED then
    return nil
  end
  local known = numbers.stated(document.title .. " " .. table.concat(document.sentences, " "))
  return missing_number(content, known) or share >= NEARLY_ALL and replacement(content, nearest) or nil, nearest
end

---Whether a near-quote spells out a number that its sentence lacks, and leaves out one that it has.
---@param content string
---@param document claims.Document
---@return boolean
function changed_numbers.in_words(content, document)
  local spelt = number_words.values(content)
  local nearest, share = numbers.nearest_sentence(content, spelt[1] and document.sentences or {})
  if not nearest or share < NEARLY_ALL then
    return false
  end
  local own, stated, adds, drops = numbers.stated(content), numbers.stated(nearest), false, false
  for _, value in ipairs(spelt) do
    adds = adds or value ~= 1 and not numbers.is_among({ value = value, decimals = 0 }, stated)
  end
  for _, number in ipairs(stated) do
    drops = drops or not numbers.is_among({ value = number.value, decimals = 0 }, own)
  end
  return adds and drops
end

return changed_numbers
