---@meta warrant.search

---Ranks texts by keyword (BM25) or by vector similarity. Indexes are held in memory, and `#index` is the number of
---entries.
local search = {}

---@class warrant.Hit
---@field index integer The position, from 1, in the list that the index was built from.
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

---Builds an index for exact nearest-neighbour search.
---@param vectors (warrant.Vector|number[])[]
---@return warrant.VectorIndex
function search.vectors(vectors) end

---Merges rankings of one list, best first. An entry scores 1 / (`offset` + its rank) in each ranking that has it.
---@param rankings warrant.Hit[][]
---@param offset? integer Default 5. A larger one gives the first ranks less of a lead.
---@return warrant.Hit[]
function search.merge(rankings, offset) end

---Hashes a text's character trigrams, with signs, into a unit vector of 512 dimensions. It needs no model, and captures
---spelling but not meaning.
---@param text string
---@return warrant.Vector
function search.trigrams(text) end

---@class warrant.TextIndex
---@operator len: integer
local TextIndex = {}

---Returns the `k` best texts, best first. Only texts that share a word with the query are returned, and ties keep their
---order.
---@param query string
---@param k? integer Default 10.
---@return warrant.Hit[]
function TextIndex:search(query, k) end

---Writes the index to a file.
---@param path string
function TextIndex:save(path) end

---@class warrant.VectorIndex
---@operator len: integer
local VectorIndex = {}

---Returns the `k` nearest vectors by cosine similarity, nearest first. Ties keep their order.
---@param query warrant.Vector|number[]
---@param k? integer Default 10.
---@return warrant.Hit[]
function VectorIndex:search(query, k) end

return search
