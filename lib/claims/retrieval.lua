---Finds the documents of a corpus that are relevant to a text, by BM25 (keyword search) and optionally by embeddings.

local fs = require("warrant.fs")
local json = require("warrant.json")
local search = require("warrant.search")
local task = require("warrant.task")
local text = require("warrant.text")

local retrieval = {}

---The parameters of BM25. These are the defaults of the Lucene search engine.
retrieval.bm25 = { k1 = 1.2, b = 0.75 }

---With `--fuse`, the two rankings are merged: a document scores 1 / (`offset` + rank) in each one that has it among its
---first `depth`.
retrieval.fusion = { offset = 5, depth = 100 }

---Skip retrieved documents that score below this fraction of the best one. It was chosen on SciFact's train split.
retrieval.least_share = 0.9

---A document that is a whole file is ranked by its best passage of this many sentences, so that length is no handicap.
retrieval.passage_length = 8

local INDEX_FOLDER = ".warrant/indexes"

---The text by which a document is retrieved: its title and all its sentences.
---@param document claims.Document
---@return string
function retrieval.text_of(document)
  return document.title .. " " .. table.concat(document.sentences, " ")
end

---The BM25 index is saved between runs, under a digest of all that it is built from.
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
      local passage = sentences and { id = document.id, title = document.title, sentences = sentences } or document
      table.insert(passages, passage)
      table.insert(owners, document)
    end
  end
  return passages, owners
end

---Returns the best documents, and each one's score as a fraction of the top score, in the ranking where it does better.
---@alias claims.Finder fun(query: string, count: integer): claims.Document[], number[]

---Returns a function that searches the corpus by BM25 on title and text. With an embedder it also ranks by cosine
---similarity, which embeds the whole corpus at once. The cache keeps those embeddings.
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
    local hits, best_shares = vectors and search.merge(rankings, retrieval.fusion.offset) or rankings[1], {}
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

---Retrieves up to `count` documents, and drops those that score below `least_share` of the best. The first always
---stays.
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
