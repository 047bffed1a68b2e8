---@meta warrant.cluster

---TF-IDF and k-means.
local cluster = {}

---@class warrant.TfIdfOptions
---@field pairs? boolean Two words in a row are a term too. Default true.
---@field min_texts? integer A term in fewer texts is dropped. Default 1.
---@field stopwords? string[] Taken out before pairs are formed. Default none.

---Each text as a unit vector of counts times ln((1 + texts) / (1 + texts with the term)) + 1. It ignores case.
---@param texts string[]
---@param options? warrant.TfIdfOptions
---@return warrant.TermMatrix
function cluster.tfidf(texts, options) end

---@class warrant.Clustering
---@field clusters integer[][] The points' places, from 1. The largest cluster is first, and in each the most central.
---@field inertia number The sum of squared distances to the centres.

---The best of several k-means++ starts, by default 10 with the run's seed. No cluster is empty, so there may be fewer
---than `k`.
---@param points warrant.TermMatrix|(warrant.Vector|number[])[]
---@param k integer
---@param options? { starts?: integer, seed?: integer }
---@return warrant.Clustering
function cluster.kmeans(points, k, options) end

---@class warrant.TermMatrix
---@operator len: integer
local TermMatrix = {}

---The terms with the greatest mean weight in some of the texts.
---@param places integer[]
---@param count? integer Default 10.
---@return { term: string, weight: number }[]
function TermMatrix:terms(places, count) end

return cluster
