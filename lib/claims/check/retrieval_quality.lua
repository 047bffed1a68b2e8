-- Scores a ranking of documents against those that its claim cites, for `claims retrieve`.

local run = require("warrant.run")

local retrieval_quality = {}

---How many documents are ranked.
retrieval_quality.depth = 10

---The discounted gain of a ranking, over the best possible, and the share of the cited documents in its first three.
---@param ids string[]
---@param cited string[]
---@return number? ndcg, number? recall
function retrieval_quality.of(ids, cited)
  local is_cited, gain, best, early = {}, 0, 0, 0
  for rank, id in ipairs(cited) do
    is_cited[id], best = true, best + (rank <= retrieval_quality.depth and 1 / math.log(rank + 1, 2) or 0)
  end
  for rank, id in ipairs(ids) do
    gain = gain + (is_cited[id] and 1 / math.log(rank + 1, 2) or 0)
    early = early + (is_cited[id] and rank <= 3 and 1 or 0)
  end
  if #cited == 0 then
    return nil, nil
  end
  return gain / best, early / #cited
end

---No ranking could have a document that the corpus lacks, so such a citation says nothing of retrieval.
---@param claims claims.Claim[]
---@param corpus claims.Corpus
function retrieval_quality.drop_absent_citations(claims, corpus)
  local absent = {}
  for _, claim in ipairs(claims) do
    local present = {}
    for _, id in ipairs(claim.cited) do
      table.insert(corpus.by_id[id] and present or absent, id)
    end
    claim.cited = present
  end
  if #absent > 0 then
    local form = "citations that are not scored, since %s lacks their documents, such as %s: %d"
    run.warn(form:format(corpus.path, absent[1], #absent))
  end
  run.record({ absent_citations = #absent })
end

return retrieval_quality
