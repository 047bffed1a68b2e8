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
retrieval.least_share = 0.9

---A file of its own is ranked by its best passage of so many sentences, so that its length does not bury it.
retrieval.passage_length = 8

local INDEX_FOLDER = ".warrant/indexes"

---Its title and all its sentences.
---@param document claims.Document
---@return string
function retrieval.text_of(document)
  return document.title .. " " .. table.concat(document.sentences, " ")
end

---Kept between runs, under a digest of all that it is built from.
---@param documents claims.Document[]
---@return warrant.TextIndex
local function word_index(documents)
  local texts, digests = {}, { json.encode(retrieval.bm25) }
  for position, document in ipairs(documents) do
    texts[position] = retrieval.text_of(document)
    digests[position + 1] = text.digest(texts[position])
  end
  local path = fs.join(INDEX_FOLDER, text.digest(table.concat(digests)) .. ".json")
  local is_kept, index = pcall(search.load, path)
  if not is_kept then
    index = search.bm25(texts, retrieval.bm25)
    index:save(path)
  end
  return index
end

---@param documents claims.Document[]
---@return claims.Document[] passages They overlap by half.
---@return claims.Document[] owners
local function passages_of(documents)
  local passages, owners, step = {}, {}, retrieval.passage_length // 2
  for _, document in ipairs(documents) do
    for first = 1, document.file and math.max(1, #document.sentences - step) or 1, step do
      local sentences = document.file
        and table.move(document.sentences, first, first + retrieval.passage_length - 1, 1, {})
      table.insert(
        passages,
        sentences and { id = document.id, title = document.title, sentences = sentences } or document
      )
      table.insert(owners, document)
    end
  end
  return passages, owners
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

---Gives the best documents, and each one's score as a share of the top score, in whichever ranking it does better.
---@alias claims.Finder fun(query: string, count: integer): claims.Document[], number[]

---Ranks by BM25 on title and text, fused with the cosine if there is an embedder. That embeds the whole corpus now,
---and the cache keeps the vectors.
---@param corpus claims.Corpus
---@param embedder? warrant.Embedder
---@return claims.Finder
function retrieval.finder(corpus, embedder)
  local words
  local passages, owners = passages_of(corpus.documents)
  local vectors = embedder
    and search.vectors(task.map(passages, function(passage)
      return embedder:embed(retrieval.text_of(passage))
    end))
  return function(query, count)
    words = words or word_index(passages)
    local is_deep = vectors or #passages > #corpus.documents
    local depth, found, shares, is_found = is_deep and math.max(count, retrieval.fusion.depth) or count, {}, {}, {}
    local rankings =
      { words:search(query, depth), embedder and vectors and vectors:search(embedder:embed(query), depth) }
    local hits, best_shares = vectors and fused(rankings) or rankings[1], {}
    for _, ranking in ipairs(rankings) do
      for _, hit in ipairs(ranking) do
        best_shares[hit.index] = math.max(best_shares[hit.index] or 0, hit.score / math.max(ranking[1].score, 1e-9))
      end
    end
    for _, hit in ipairs(hits) do
      local document = owners[hit.index]
      if #found < count and not is_found[document] then
        found[#found + 1], shares[#shares + 1], is_found[document] = document, best_shares[hit.index], true
      end
    end
    return found, shares
  end
end

---Up to `count` documents, without those that match far worse than the best. The first always stays.
---@param find claims.Finder
---@param query string
---@param count integer
---@param least_share? number
---@return claims.Document[]
function retrieval.close_to_best(find, query, count, least_share)
  local close, found, shares = {}, find(query, count)
  for rank, document in ipairs(found) do
    close[#close + 1] = (rank == 1 or shares[rank] >= (least_share or retrieval.least_share)) and document or nil
  end
  return close
end

return retrieval
