local encoders = require("claims.check.encoders")
local inputs = require("claims.datasets.inputs")
local metrics = require("warrant.metrics")
local retrieval = require("claims.retrieval")
local retrieval_quality = require("claims.check.retrieval_quality")

---@type claims.Finder
local find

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
    retrieval_quality.drop_absent_citations(claims, corpus)
    local embedder = flags.fuse and encoders.embedder(flags) or nil
    find = retrieval.finder(corpus, embedder)
    return claims
  end,

  row = function(claim)
    local ids = {}
    for rank, document in ipairs((find(claim.text, retrieval_quality.depth))) do
      ids[rank] = document.id
    end
    local ndcg, recall = retrieval_quality.of(ids, claim.cited)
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
