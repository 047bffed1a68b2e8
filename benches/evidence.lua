-- Compares ways of finding evidence: by embeddings, by words (BM25), by a reranker, and the first two merged.

local evidence = require("claims.evidence")
local jsonl = require("warrant.jsonl")
local lists = require("claims.lists")
local metrics = require("warrant.metrics")
local models = require("warrant.models")
local retrieval = require("claims.retrieval")
local search = require("warrant.search")
local task = require("warrant.task")
local text = require("warrant.text")

local WAYS = { "embeddings", "words", "merged", "reranked" }
local embedder = models.embedder("sentence-transformers/all-MiniLM-L6-v2")
local reranker = models.reranker("cross-encoder/ms-marco-MiniLM-L6-v2")

---@alias Rankings table<string, integer[]> Positions, best first, for each way.

---@param positions integer[]
---@param score table<integer, number>
---@return integer[]
local function sorted(positions, score)
  table.sort(positions, function(a, b)
    return score[a] > score[b] or score[a] == score[b] and a < b
  end)
  return positions
end

---@param texts string[]
---@param depth integer
---@param reranked [string, integer] The way whose best results the reranker reads, and how many.
---@return fun(query: string): Rankings
local function ranker(texts, depth, reranked)
  local words = search.bm25(texts, retrieval.bm25)
  local vectors = search.vectors(task.map(texts, function(content)
    return embedder:embed(content)
  end))
  return function(query)
    local by_embeddings, by_words = vectors:search(embedder:embed(query), #texts), words:search(query, depth)
    local ways = { embeddings = lists.pluck(by_embeddings, "index"), words = lists.pluck(by_words, "index") }
    local relevance = {}
    ways.merged = lists.pluck(search.merge({ by_embeddings, by_words }, evidence.rank_offset), "index")
    local best = table.move(ways[reranked[1]], 1, reranked[2], 1, {})
    task.map(best, function(position)
      relevance[position] = reranker:score(query, texts[position])
    end)
    ways.reranked = sorted(best, relevance)
    return ways
  end
end

---The largest share of one gold set that is among the first `count`.
---@param ranking integer[]
---@param sets integer[][] Positions from 0.
---@param count integer
---@return number
local function recall(ranking, sets, count)
  local is_found, best = lists.set(table.move(ranking, 1, count, 1, {})), 0
  for _, set in ipairs(sets) do
    local found = lists.filter(set, function(index)
      return is_found[index + 1]
    end)
    best = math.max(best, #found / math.max(#set, 1))
  end
  return best
end

---WiCE is split by the first digit of a document's digest. The lower half is for choosing.
---@param claim table
---@return table<string, integer[][]> # The sets of evidence sentences, by document.
local function gold_sentences(claim)
  local gold, cited = {}, tostring(claim.cited_doc_ids[1])
  if claim.supporting_sentences and claim.label ~= "not_supported" and text.digest(cited):sub(1, 1) < "8" then
    gold[cited] = claim.supporting_sentences
  end
  for id, rationales in pairs(claim.evidence or {}) do
    gold[id] = lists.pluck(rationales, "sentences")
  end
  return gold
end

local means = {}
for _, way in ipairs(WAYS) do
  means[way] = metrics.mean(way)
end
local corpus, positions, rank_documents = {}, {}, nil

return {
  about = "Measure how much of the gold evidence each way of searching finds",
  flags = {
    claims = { required = true, help = "SciFact's or WiCE's claims" },
    corpus = { required = true, help = "Their documents" },
    documents = { default = false, help = "Find the 3 best documents, for every second claim, and not 5 sentences" },
  },
  items = function(flags)
    local items = {}
    corpus = jsonl.read(flags.corpus)
    for position, document in ipairs(corpus) do
      positions[tostring(document.doc_id)] = position
    end
    for number, claim in ipairs(jsonl.read(flags.claims)) do
      local cited = lists.map(claim.cited_doc_ids, function(id)
        return positions[tostring(id)] - 1
      end)
      items[#items + 1] = flags.documents
          and number % 2 == 0
          and { id = claim.id, claim = claim.claim, sets = { cited } }
        or nil
      for id, sets in pairs(not flags.documents and gold_sentences(claim) or {}) do
        table.insert(items, { id = claim.id .. " " .. id, claim = claim.claim, document = positions[id], sets = sets })
      end
    end
    local texts = lists.map(flags.documents and corpus or {}, function(document)
      return document.title .. " " .. table.concat(document.abstract, " ")
    end)
    rank_documents = flags.documents and ranker(texts, retrieval.fusion.depth, { "words", 10 }) or nil
    return items
  end,
  row = function(item)
    local rank = rank_documents or ranker(corpus[item.document].abstract, evidence.shortlist, { "embeddings", 20 })
    local row = {}
    for way, ranking in pairs(rank(item.claim)) do
      row[way] = recall(ranking, item.sets, rank_documents and 3 or evidence.sentence_count)
    end
    return row
  end,
  metrics = means,
}
