---@meta warrant.search

---Ranking by words and by vectors. Indexes live in memory, and `#index` is their size.
local search = {}

---@class warrant.Hit
---@field index integer The place, from 1, in the list that the index was built from.
---@field score number

---@class warrant.Bm25Options
---@field k1? number Default 1.2.
---@field b? number Default 0.75.
---@field stem? boolean Reduce English words to their stems. Default true.
---@field stopwords? string[] Words to ignore. Default none.

---Builds a BM25 index. Matching ignores case.
---@param texts string[]
---@param options? warrant.Bm25Options
---@return warrant.TextIndex
function search.bm25(texts, options) end

---Reads a BM25 index that `save` wrote.
---@param path string
---@return warrant.TextIndex
function search.load(path) end

---Builds an exact index of vectors.
---@param vectors (warrant.Vector|number[])[]
---@return warrant.VectorIndex
function search.vectors(vectors) end

---A unit vector of a text's character trigrams, hashed with signs into 512 dimensions. It needs no model, and sees
---spelling but not meaning.
---@param text string
---@return warrant.Vector
function search.trigrams(text) end

---@class warrant.TextIndex
---@operator len: integer
local TextIndex = {}

---The best texts first, and only those that share a word with the query. Ties keep their order.
---@param query string
---@param k? integer Default 10.
---@return warrant.Hit[]
function TextIndex:search(query, k) end

---Writes it to a file.
---@param path string
function TextIndex:save(path) end

---@class warrant.VectorIndex
---@operator len: integer
local VectorIndex = {}

---The nearest vectors by cosine, nearest first. Ties keep their order.
---@param query warrant.Vector|number[]
---@param k? integer Default 10.
---@return warrant.Hit[]
function VectorIndex:search(query, k) end

return search
