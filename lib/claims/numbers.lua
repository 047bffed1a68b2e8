-- Finds the numbers in a text, and compares them with those of another.

local number_words = require("claims.number_words")
local text = require("warrant.text")

local numbers = {}

---@class claims.Number
---@field written string
---@field value number
---@field decimals integer
---@field unit string The sign or word after it, or "".
---@field first integer Its first byte.

---Some journals raise the decimal point. Its placeholder has as many bytes, so that positions do not shift.
local RAISED_POINT, PLACEHOLDER = "(%d)\u{B7}%f[%d]", "%1.\1"

---Numbers in digits that stand alone: not those of a name such as p53 or IL-6.
---@param content string
---@return claims.Number[]
function numbers.find(content)
  local found = {}
  for start, digits in content:gsub(RAISED_POINT, PLACEHOLDER):gmatch("()(%d[%d.,\1]*)") do
    local before = content:sub(math.max(start - 2, 1), start - 1)
    -- As in "P < .05", and unlike a full stop with no space after it.
    local point = before:find("%.$") and not before:find("[%w.%%)%]]%.$") and "." or ""
    local first, figure = start - #point, point .. digits:gsub("[.,]+$", "")
    local written = content:sub(first, first + #figure - 1)
    figure = figure:gsub("\1", "")
    local plain = (figure:gsub(",%d%d%d%f[%D]", "")):find(",") and figure:gsub(",", ".") or figure:gsub(",", "")
    if tonumber(plain) and not before:find("%a%-?$") then
      local after = content:sub(first + #written, first + #written + 24):lower()
      table.insert(found, {
        written = written,
        value = tonumber(plain),
        decimals = #(plain:match("%.(%d+)") or ""),
        unit = (after:find("^ ?%%") or after:find("^ per ?cent")) and "%" or after:match("^[ -]?(%a+)") or "",
        first = first,
      })
    end
  end
  return found
end

---All the numbers that a source states, in digits or in words. Words only clear a number, since "one" is often no
---count.
---@param source string
---@return { value: number }[]
function numbers.stated(source)
  ---@type { value: number }[]
  local stated = numbers.find(source)
  for _, value in ipairs(number_words.values(source)) do
    table.insert(stated, { value = value })
  end
  return stated
end

---Whether one of `others` is this number, or rounds to it.
---@param number { value: number, decimals: integer }
---@param others { value: number }[]
---@return boolean
function numbers.is_among(number, others)
  for _, other in ipairs(others) do
    if math.abs(other.value - number.value) <= 0.5 * 10 ^ -number.decimals + 1e-12 then
      return true
    end
  end
  return false
end

---The first number of `content` that breaks the order of those in `source`, as one of a swapped pair does.
---@param content string
---@param source string
---@return claims.Number?
function numbers.out_of_place(content, source)
  local known, next_place = numbers.find(source), 1
  for _, number in ipairs(numbers.find(content)) do
    while known[next_place] and not numbers.is_among(number, { known[next_place] }) do
      next_place = next_place + 1
    end
    if not known[next_place] then
      return number
    end
    next_place = next_place + 1
  end
end

---@param content string
---@return table<string, true>, integer count
local function words_of(content)
  local words, count = {}, 0
  for _, word in ipairs(text.words(text.lower(content))) do
    count = count + ((words[word] or word:find("^%d")) and 0 or 1)
    words[word] = not word:find("^%d") or nil
  end
  return words, count
end

---The sentence that has most of a text's words, numbers aside.
---@param content string
---@param sentences string[]
---@return string? sentence, number share
function numbers.nearest_sentence(content, sentences)
  local wanted, count = words_of(content)
  local nearest, most = nil, 0
  for _, sentence in ipairs(sentences) do
    local shared = 0
    for word in pairs((words_of(sentence))) do
      shared = shared + (wanted[word] and 1 or 0)
    end
    if shared > most then
      nearest, most = sentence, shared
    end
  end
  return nearest, most / math.max(count, 1)
end

---The text with each number as `#`.
---@param content string
---@return string
function numbers.masked(content)
  return (text.normalize(content):gsub(RAISED_POINT, "%1."):gsub("%.?%d[%d.,]*", "#"):gsub("%.$", ""))
end

return numbers
