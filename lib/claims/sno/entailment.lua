-- Asks `warrant.grounding` about evidence that has been chosen already, such as an SNO's quotes.

local grounding = require("warrant.grounding")

local entailment = {}

---@class claims.BestScores
---@field entailment number
---@field contradiction? number Nil with a two-label checker.

---Nil if the texts are all empty.
---@param claim string
---@param texts string[]
---@param nli warrant.Nli
---@param document? claims.Document The one whose title the judge also sees.
---@return claims.BestScores?
function entailment.by_texts(claim, texts, nli, document)
  local chosen = { id = "", title = document and document.title or "", sentences = texts }
  local finding = grounding.read(claim, chosen, { judge = nli, embedder = false })
  return finding.entailment and { entailment = finding.entailment, contradiction = finding.contradiction }
end

return entailment
