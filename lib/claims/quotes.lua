---Picks the sentences to quote for a verdict, from those that the model saw. It calls no model, so after an edit the
---next run comes from the cache. Its numbers were fitted on the train split of SciFact, a data set of labelled claims.

local evidence = require("claims.evidence")
local memo = require("claims.memo")
local text = require("warrant.text")

local quotes = {}

---At most this many sentences are quoted.
quotes.count = 3

---Another sentence is quoted only if its relevance is within this margin of the best one's.
quotes.margin = 0.3

---A sentence's relevance is its similarity to the claim, plus two terms. `words` weighs the share of the claim's words
---that it has. `position` weighs how late it comes in the document, since findings follow background.
quotes.weights = { words = 0.6, position = 0.3 }

---The first five letters of each word longer than three: a rough stem of the words that carry meaning.
---@type fun(content: string): table<string, true>
local stems = memo(10000, function(content)
  local found = {}
  for _, word in ipairs(text.words((text.lower(content):gsub("%p", " ")))) do
    if text.length(word) > 3 then
      found[text.span(word, 0, 5)] = true
    end
  end
  return found
end)

---@param wanted table<string, true>
---@param present table<string, true>
---@return number
local function share_present(wanted, present)
  local found, all = 0, 0
  for stem in pairs(wanted) do
    found, all = found + (present[stem] and 1 or 0), all + 1
  end
  return found / math.max(all, 1)
end

---Returns the sentences to quote, with the most relevant first.
---@param claim string
---@param document claims.Document
---@param seen claims.Sentence[]
---@return claims.Sentence[]
function quotes.choose(claim, document, seen)
  local claim_stems, relevance = stems(claim), {}
  for _, sentence in ipairs(seen) do
    relevance[sentence] = sentence.similarity
      + quotes.weights.words * share_present(claim_stems, stems(sentence.text))
      + quotes.weights.position * sentence.index / math.max(#document.sentences - 1, 1)
  end
  local chosen = evidence.best(seen, quotes.count, function(sentence)
    return relevance[sentence]
  end)
  while #chosen > 1 and relevance[chosen[#chosen]] < relevance[chosen[1]] - quotes.margin do
    table.remove(chosen)
  end
  return chosen
end

return quotes
