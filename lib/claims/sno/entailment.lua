-- Asks the NLI model whether some sentences entail or contradict a claim, however long they are.

local evidence = require("claims.evidence")

local entailment = {}

---@class claims.BestScores
---@field entailment number
---@field contradiction? number Nil with a two-label checker.

local UNTITLED = { id = "", title = "", sentences = {} }

---The highest probabilities over as many windows as the sentences take.
---@param claim string
---@param sentences claims.Sentence[]
---@param nli warrant.Nli
---@param document? claims.Document The one whose title the model also sees.
---@return claims.BestScores
function entailment.by_sentences(claim, sentences, nli, document)
  local best = { entailment = 0 }
  for _, window in ipairs(evidence.score(claim, document or UNTITLED, sentences, nli)) do
    best.entailment = math.max(best.entailment, window.scores.entailment)
    best.contradiction = window.scores.contradiction and math.max(best.contradiction or 0, window.scores.contradiction)
  end
  return best
end

---The same for plain texts, such as an SNO's claims. Nil if they are all empty.
---@param claim string
---@param texts string[]
---@param nli warrant.Nli
---@param document? claims.Document The one whose title the model also sees.
---@return claims.BestScores?
function entailment.by_texts(claim, texts, nli, document)
  local sentences = {}
  for position, content in ipairs(texts) do
    sentences[#sentences + 1] = content ~= "" and { index = position - 1, text = content } or nil
  end
  return sentences[1] and entailment.by_sentences(claim, sentences, nli, document)
end

return entailment
