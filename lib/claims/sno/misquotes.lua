-- Finds how a sentence of evidence misstates its document: by an omission, a negation, a number or a false quote.

local changed_numbers = require("claims.sno.changed_numbers")
local negation = require("claims.negation")

local misquotes = {}

---A part of a sentence is a misquote if the whole sentence contradicts it with this probability.
local CONTRADICTED = 0.75

---Returns how the evidence misstates the document, or nil. With `nli`, a partial quote is also checked against its
---sentence.
---@param part claims.QuotePiece
---@param document claims.Document
---@param nearest claims.Sentence[] The document's sentences that it may reword.
---@param nli? warrant.Nli
---@return string? how Completes "the evidence ...".
function misquotes.find(part, document, nearest, nli)
  if part.is_misleading then
    return "leaves out words that deny or doubt it"
  elseif part.is_quoted then
    local scores = nli and part.whole and nli:score(part.whole, part.text)
    if scores and not scores.contradiction then
      return 1 - scores.entailment >= CONTRADICTED and "is not supported by the sentence that it is cut from" or nil
    end
    return scores and scores.contradiction >= CONTRADICTED and "is contradicted by the sentence that it is cut from"
      or nil
  elseif changed_numbers.in_digits(part.text, document) or changed_numbers.in_words(part.text, document) then
    return "changes a number"
  elseif negation.is_changed(part.text, nearest) then
    return "drops or adds a negation"
  end
  return part.is_misquoted and "puts words in quotation marks that the document does not have" or nil
end

return misquotes
