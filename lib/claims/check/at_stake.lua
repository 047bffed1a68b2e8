-- The most that a labelled claim can add to SciFact's counts. Its row keeps this even if the claim fails, so that the
-- metrics can count the failure against the checker. The module is a function.

local documents = require("claims.documents")
local scifact = require("claims.scifact")

---SciFact's scorer reads this many predicted sentences of a document.
local MOST_SENTENCES = 3

---@param claim claims.Claim
---@param retrieved? integer How many documents are retrieved, if its citations are ignored.
---@return { abstract: { gold: integer, most: integer }, sentence: { gold: integer, most: integer } }?
return function(claim, retrieved)
  local count = retrieved or #claim.cited > 0 and #claim.cited or documents.uncited_count
  local tally = claim.gold and scifact.tally({}, claim.gold)
  return tally
    and {
      abstract = { gold = tally.abstract.gold, most = count },
      sentence = { gold = tally.sentence.gold, most = count * MOST_SENTENCES },
    }
end
