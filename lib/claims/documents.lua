---Chooses the documents that a claim is checked against.

local documents = {}

---How many documents are retrieved for a claim that cites none.
documents.uncited_count = 3

---Those that the claim cites, else retrieved ones. An unknown id is an error.
---@param claim claims.Claim
---@param corpus claims.Corpus
---@param find claims.Finder
---@param retrieve? integer Retrieve this many, whatever the claim cites.
---@return claims.Document[] found
---@return "cited"|"retrieved" source
function documents.for_claim(claim, corpus, find, retrieve)
  if retrieve or #claim.cited == 0 then
    return find(claim.text, retrieve or documents.uncited_count), "retrieved"
  end
  local found = {}
  for position, id in ipairs(claim.cited) do
    found[position] = corpus.by_id[id]
      or error(("%s: the claim cites document %s, which is not in %s"):format(claim.place, id, corpus.path), 0)
  end
  return found, "cited"
end

return documents
