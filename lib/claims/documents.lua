---Chooses the documents that a claim is checked against.

local search = require("warrant.search")

local documents = {}

---How many documents are retrieved for a claim that cites none.
documents.uncited_count = 3

---@type table<claims.Corpus, warrant.TextIndex>
local indexes = setmetatable({}, { __mode = "k" })

---The best matches by BM25 on title and text. The index is built at the first call.
---@param corpus claims.Corpus
---@param query string
---@param count integer
---@return claims.Document[]
function documents.retrieve(corpus, query, count)
  if not indexes[corpus] then
    local texts = {}
    for position, document in ipairs(corpus.documents) do
      texts[position] = document.title .. " " .. table.concat(document.sentences, " ")
    end
    indexes[corpus] = search.bm25(texts)
  end
  local found = {}
  for rank, hit in ipairs(indexes[corpus]:search(query, count)) do
    found[rank] = corpus.documents[hit.index]
  end
  return found
end

---Those that the claim cites, else retrieved ones. An unknown id is an error.
---@param claim claims.Claim
---@param corpus claims.Corpus
---@param retrieve? integer Retrieve this many, whatever the claim cites.
---@return claims.Document[] found
---@return "cited"|"retrieved" source
function documents.for_claim(claim, corpus, retrieve)
  if retrieve or #claim.cited == 0 then
    return documents.retrieve(corpus, claim.text, retrieve or documents.uncited_count), "retrieved"
  end
  local found = {}
  for position, id in ipairs(claim.cited) do
    found[position] = corpus.by_id[id]
      or error(("%s: the claim cites document %s, which is not in %s"):format(claim.place, id, corpus.path), 0)
  end
  return found, "cited"
end

return documents
