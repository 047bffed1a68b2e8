-- Finds how a sentence of evidence misstates its document: by an omission, a negation, a number or a false quote.

local changed_numbers = require("claims.sno.changed_numbers")
local negation = require("claims.negation")

local misquotes = {}

---A part of a sentence is a misquote if the whole sentence contradicts it with this probability.
local CONTRADICTED = 0.75

---The checks that need no model.
---@param part claims.QuotePiece
---@param document claims.Document
---@param nearest claims.Sentence[] The document's sentences that it may reword.
---@return string? how Completes "the evidence ...".
local function without_model(part, document, nearest)
  if part.is_quoted then
    return part.is_misleading and "leaves out words that deny or doubt it" or nil
  elseif changed_numbers.in_digits(part.text, document) or changed_numbers.in_words(part.text, document) then
    return "changes a number"
  end
  return negation.is_changed(part.text, nearest) and "drops or adds a negation"
    or part.is_misquoted and "puts words in quotation marks that the document does not have"
    or nil
end

---Returns how the evidence misstates the document, or nil. With `nli`, a partial quote is also checked against its
---sentence.
---@param part claims.QuotePiece
---@param document claims.Document
---@param nearest claims.Sentence[]
---@param nli? warrant.Nli
---@return string? how
function misquotes.find(part, document, nearest, nli)
  local how = without_model(part, document, nearest)
  if not how and nli and part.whole and nli:score(part.whole, part.text).contradiction >= CONTRADICTED then
    return "is contradicted by the sentence that it is cut from"
  end
  return how
end

return misquotes
