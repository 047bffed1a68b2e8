-- The words of a text that carry its meaning, cut to rough stems, by which a claim is compared with its sources.

local memo = require("claims.memo")
local text = require("warrant.text")

local words = {}

local STEM_LENGTH = 5

local COMMON = {}
for word in
  ([[
  a about above after again all also although am among an and another any are as at be because been before being
  between both but by can could did do does during each either for from had has have having he her here hers him his
  how however i if in include included includes including into is it its just like may might more most much must no nor
  not of on one or other others our out over own s she should since so some such t than that the their them then there
  these they this those though through thus to too under until up upon us very was we well were what when where whether
  which while who whom whose why will with within would you your
]]):gmatch("%a+")
do
  COMMON[word] = true
end

---@param word string
---@return string
local function stem(word)
  if word:find("^%d") then
    return word
  end
  local root = word:match("^(...+)ies$") or word:match("^(...+)ing$") or word:match("^(...+)e[ds]$")
  return text.span(root or word:match("^(...+)[sey]$") or word, 0, STEM_LENGTH)
end

---@type fun(content: string): table<string, true>
words.of = memo(4000, function(content)
  local found = {}
  for word in text.fold(content):gmatch("%S+") do
    found[stem(word)] = not COMMON[word] or found[stem(word)] or nil
  end
  return found
end)

---@param content string
---@return integer
function words.count(content)
  return #text.words(content)
end

---How many of a claim's words a passage lacks, numbers aside.
---@param claim string
---@param passage string
---@return integer
function words.missing(claim, passage)
  local present, missing = words.of(passage), 0
  for word in pairs(words.of(claim)) do
    if not word:find("^%d") then
      missing = missing + (present[word] and 0 or 1)
    end
  end
  return missing
end

---How many of the words that have a capital within a claim a passage lacks.
---@param claim string
---@param passage string
---@return integer
function words.missing_names(claim, passage)
  local names = {}
  for name in claim:gsub("%b()", ""):gmatch(" (%u%l%l+)") do
    table.insert(names, name)
  end
  return words.missing(table.concat(names, " "), passage)
end

return words
