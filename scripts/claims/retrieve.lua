local encoders = require("claims.check.encoders")
local inputs = require("claims.datasets.inputs")
local lists = require("claims.lists")
local metrics = require("warrant.metrics")
local retrieval = require("claims.retrieval")
local run = require("warrant.run")

---How many documents are ranked.
local DEPTH = 10

---@type claims.Finder
local find

---The discounted gain of a ranking, over the best possible, and the share of the cited documents in its first three.
---@param ids string[]
---@param cited string[]
---@return number? ndcg, number? recall
local function quality_of(ids, cited)
  local is_cited, gain, best, early = {}, 0, 0, 0
  for rank, id in ipairs(cited) do
    is_cited[id], best = true, best + (rank <= DEPTH and 1 / math.log(rank + 1, 2) or 0)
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
local function drop_absent_citations(claims, corpus)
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

---@type warrant.Experiment
return {
  about = "Measure how well search finds the documents that each claim cites",
  flags = {
    claims = { default = "data/claims/claims.jsonl", help = "Rows of {id, claim, cited_doc_ids}" },
    corpus = { default = "data/claims/corpus.jsonl", help = "Rows of {doc_id, title, abstract}" },
    fuse = { default = false, help = "Rank by embeddings as well as by keywords (BM25)" },
    embedder = encoders.embedder_flag("for --fuse"),
  },

  items = function(flags)
    local claims, corpus = inputs.claims(flags.claims), inputs.corpus(flags.corpus)
    drop_absent_citations(claims, corpus)
    local embedder = flags.fuse and encoders.embedder(flags) or nil
    find = retrieval.finder(corpus, embedder)
    return claims
  end,

  row = function(claim)
    local ids = lists.pluck(find(claim.text, DEPTH), "id")
    local ndcg, recall = quality_of(ids, claim.cited)
    return { doc_ids = ids, ndcg = ndcg, recall = recall }
  end,

  identify = function(claim)
    return { claim = claim.text, is_scored = #claim.cited > 0 }
  end,
  pair_by = "text",
  metrics = {
    ndcg_at_10 = metrics.mean("ndcg", { where = "is_scored" }),
    recall_at_3 = metrics.mean("recall", { where = "is_scored" }),
  },
}
