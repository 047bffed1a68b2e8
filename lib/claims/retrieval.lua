---Finds the documents of a corpus that bear on a text.

local fs = require("warrant.fs")
local json = require("warrant.json")
local search = require("warrant.search")
local task = require("warrant.task")
local text = require("warrant.text")

local retrieval = {}

---Lucene's defaults.
retrieval.bm25 = { k1 = 1.2, b = 0.75 }

---When embeddings are fused in, a document scores 1 / (`offset` + rank) in each ranking's first `depth`.
retrieval.fusion = { offset = 5, depth = 100 }

---A document is worth reading only if its score is this share of the best one's. Chosen on SciFact's train split.
retrieval.least_share = 0.8

local INDEX_FOLDER = ".warrant/indexes"

---@param document claims.Document
---@return string
local function text_of(document)
  return document.title .. " " .. table.concat(document.sentences, " ")
end

---Kept between runs, under a digest of all that it is built from.
---@param texts string[]
---@return warrant.TextIndex
local function word_index(texts)
  local digests = { json.encode(retrieval.bm25) }
  for position, content in ipairs(texts) do
    digests[position + 1] = text.digest(content)
  end
  local path = fs.join(INDEX_FOLDER, text.digest(table.concat(digests)) .. ".json")
  local is_kept, index = pcall(search.load, path)
  if not is_kept then
    index = search.bm25(texts, retrieval.bm25)
    index:save(path)
  end
  return index
end

---@param rankings warrant.Hit[][]
---@return warrant.Hit[]
local function fused(rankings)
  local hits, by_index = {}, {}
  for _, ranking in ipairs(rankings) do
    for rank, hit in ipairs(ranking) do
      if not by_index[hit.index] then
        by_index[hit.index] = { index = hit.index, score = 0 }
        table.insert(hits, by_index[hit.index])
      end
      by_index[hit.index].score = by_index[hit.index].score + 1 / (retrieval.fusion.offset + rank)
    end
  end
  table.sort(hits, function(a, b)
    return a.score > b.score or a.score == b.score and a.index < b.index
  end)
  return hits
end

---Gives the best documents, and each one's score as a share of the first's.
---@alias claims.Finder fun(query: string, count: integer): claims.Document[], number[]

---Ranks by BM25 on title and text, fused with the cosine if there is an embedder. That embeds the whole corpus now,
---and the cache keeps the vectors.
---@param corpus claims.Corpus
---@param embedder? warrant.Embedder
---@return claims.Finder
function retrieval.finder(corpus, embedder)
  local texts, words = {}, nil
  for position, document in ipairs(corpus.documents) do
    texts[position] = text_of(document)
  end
  local vectors = embedder
    and search.vectors(task.map(texts, function(content)
      return embedder:embed(content)
    end))
  return function(query, count)
    words = words or word_index(texts)
    local depth, found, shares = vectors and math.max(count, retrieval.fusion.depth) or count, {}, {}
    local hits = words:search(query, depth)
    hits = embedder and vectors and fused({ hits, vectors:search(embedder:embed(query), depth) }) or hits
    for rank = 1, math.min(count, #hits) do
      found[rank], shares[rank] = corpus.documents[hits[rank].index], hits[rank].score / hits[1].score
    end
    return found, shares
  end
end

---Takes what a finder gave, and drops the documents that match far worse than the best.
---@param found claims.Document[]
---@param shares number[]
---@return claims.Document[]
function retrieval.close_to_best(found, shares)
  local close = {}
  for rank, document in ipairs(found) do
    close[#close + 1] = shares[rank] >= retrieval.least_share and document or nil
  end
  return close
end

return retrieval
