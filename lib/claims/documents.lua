---Chooses the documents that `claims check` checks a claim against.

local retrieval = require("claims.retrieval")

local documents = {}

---How many documents are retrieved for a claim that cites none.
documents.uncited_count = 3

---Returns the documents that the claim cites, or retrieved ones if it cites none. An unknown id is an error.
---@param claim claims.Claim
---@param corpus claims.Corpus
---@param find claims.Finder
---@param flags { retrieve?: integer, least_share: number } With `retrieve`, citations are ignored.
---@return claims.Document[] found
---@return "cited"|"retrieved" source
function documents.for_claim(claim, corpus, find, flags)
  if flags.retrieve or #claim.cited == 0 then
    local count = flags.retrieve or documents.uncited_count
    return retrieval.close_to_best(find, claim.text, count, flags.least_share), "retrieved"
  end
  local found = {}
  for position, id in ipairs(claim.cited) do
    found[position] = corpus.by_id[id]
      or error(("%s: the claim cites document %s, which is not in %s"):format(claim.place, id, corpus.path), 0)
  end
  return found, "cited"
end

return documents
