-- Finds phrases by their letters and digits alone, ignoring case, accents, punctuation and line breaks.

local text = require("warrant.text")

local phrases = {}

phrases.mask = "[...]"

---A phrase under this many bytes may occur by chance inside other words, so it must stand alone.
local SHORT_PHRASE_BYTES = 24

---@class ideas.Range
---@field first integer
---@field last integer
---@field is_short boolean

---The letters and digits of a text, in lower case.
---@param content string
---@return string
function phrases.key(content)
  return (text.fold(content):gsub(" ", ""))
end

---Turns positions in a text's key into byte offsets in the text, in one pass.
---@param content string
---@param positions integer[] Ascending.
---@return table<integer, integer> firsts, table<integer, integer> lasts The bytes of the character at each place.
local function locate(content, positions)
  local firsts, lasts, passed, wanted = {}, {}, 0, 1
  for start, word in content:gmatch("()([%w\128-\255]+)") do
    if not positions[wanted] then
      break
    end
    local length = word:find("[\128-\255]") and #phrases.key(word) or #word
    if passed + length < positions[wanted] then
      passed = passed + length
    else
      for offset, character in word:gmatch("()(" .. utf8.charpattern .. ")") do
        passed = passed + #phrases.key(character)
        while positions[wanted] and positions[wanted] <= passed do
          firsts[positions[wanted]], lasts[positions[wanted]] = start + offset - 1, start + offset + #character - 2
          wanted = wanted + 1
        end
      end
    end
  end
  return firsts, lasts
end

---@param content string
---@param keys string[] The phrases, from `phrases.key`.
---@return ideas.Range[] found In bytes, by their starts. Those of different phrases may overlap.
function phrases.find(content, keys)
  local letters, hits, positions, found = keys[1] and phrases.key(content) or "", {}, {}, {}
  for _, key in ipairs(keys) do
    local first, last = letters:find(key, 1, true)
    while first and key ~= "" do
      table.insert(hits, { first = first, last = last, is_short = #key < SHORT_PHRASE_BYTES })
      table.move({ first, last }, 1, 2, #positions + 1, positions)
      first, last = letters:find(key, last + 1, true)
    end
  end
  table.sort(positions)
  local firsts, lasts = locate(content, positions)
  for _, hit in ipairs(hits) do
    hit.first, hit.last = firsts[hit.first], lasts[hit.last]
    local neighbours = content:sub(hit.first - 1, hit.first - 1) .. content:sub(hit.last + 1, hit.last + 1)
    found[#found + 1] = not (hit.is_short and neighbours:find("%a")) and hit or nil
  end
  table.sort(found, function(a, b)
    return a.first < b.first
  end)
  return found
end

---@param content string
---@param keys string[] The phrases, from `phrases.key`.
---@return string
function phrases.masked(content, keys)
  local parts, position = {}, 1
  for _, range in ipairs(phrases.find(content, keys)) do
    parts[#parts + 1] = range.first >= position and content:sub(position, range.first - 1) or nil
    position = math.max(position, range.last + 1)
  end
  parts[#parts + 1] = content:sub(position)
  return table.concat(parts, phrases.mask)
end

return phrases
