---Finds phrases by their letters and digits alone, so that case, accents, punctuation and line breaks hide none.

local text = require("warrant.text")

local phrases = {}

phrases.mask = "[...]"

---In bytes. A shorter phrase may arise by chance inside other words, so it must stand alone.
local UNMISTAKABLE = 24

---@class ideas.Range
---@field first integer
---@field last integer
---@field is_short boolean

---@param content string
---@return string
function phrases.key(content)
  return (text.fold(content):gsub(" ", ""))
end

---Turns places in a text's key into bytes of the text, in one pass.
---@param content string
---@param places integer[] Ascending.
---@return table<integer, integer> firsts, table<integer, integer> lasts The bytes of the character at each place.
local function locate(content, places)
  local firsts, lasts, passed, wanted = {}, {}, 0, 1
  for start, word in content:gmatch("()([%w\128-\255]+)") do
    if not places[wanted] then
      break
    end
    local length = word:find("[\128-\255]") and #phrases.key(word) or #word
    if passed + length < places[wanted] then
      passed = passed + length
    else
      for offset, character in word:gmatch("()(" .. utf8.charpattern .. ")") do
        passed = passed + #phrases.key(character)
        while places[wanted] and places[wanted] <= passed do
          firsts[places[wanted]], lasts[places[wanted]] = start + offset - 1, start + offset + #character - 2
          wanted = wanted + 1
        end
      end
    end
  end
  return firsts, lasts
end

---@param content string
---@param keys string[] Of the phrases.
---@return ideas.Range[] found In bytes, by their starts. Those of different phrases may overlap.
function phrases.find(content, keys)
  local letters, hits, places, found = keys[1] and phrases.key(content) or "", {}, {}, {}
  for _, key in ipairs(keys) do
    local first, last = letters:find(key, 1, true)
    while first and key ~= "" do
      table.insert(hits, { first = first, last = last, is_short = #key < UNMISTAKABLE })
      table.move({ first, last }, 1, 2, #places + 1, places)
      first, last = letters:find(key, last + 1, true)
    end
  end
  table.sort(places)
  local firsts, lasts = locate(content, places)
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
---@param keys string[] Of the phrases.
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
