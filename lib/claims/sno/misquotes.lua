---Finds how a sentence of evidence misstates its document: by an omission, a negation, a number, a false quote or NLI.

local changed_numbers = require("claims.sno.changed_numbers")
local negation = require("claims.negation")

local misquotes = {}

---A part of a sentence is no fair quote if the whole contradicts it with this probability.
local CONTRADICTED = 0.75

---What can be seen with no model.
---@param part claims.Piece
---@param document claims.Document
---@param nearest claims.Sentence[] The document's sentences that it may reword.
---@return string? how Completes "the evidence ...".
local function in_wording(part, document, nearest)
  if part.is_quoted then
    return part.is_misleading and "leaves out words that deny or doubt it" or nil
  elseif changed_numbers.in_digits(part.text, document) or changed_numbers.in_words(part.text, document) then
    return "changes a number"
  end
  return negation.is_changed(part.text, nearest) and "drops or adds a negation"
    or part.is_misquoted and "puts words in quotation marks that the document does not have"
    or nil
end

---That, or a quoted part of a sentence that the whole contradicts.
---@param part claims.Piece
---@param document claims.Document
---@param nearest claims.Sentence[]
---@param nli? warrant.Nli
---@return string? how
function misquotes.of(part, document, nearest, nli)
  local how = in_wording(part, document, nearest)
  if not how and nli and part.whole and nli:score(part.whole, part.text).contradiction >= CONTRADICTED then
    return "is contradicted by the sentence that it is cut from"
  end
  return how
end

return misquotes
