---@meta warrant.cluster

---Clusters texts or vectors, with TF-IDF (term frequency, inverse document frequency) and k-means.
local cluster = {}

---@class warrant.TfIdfOptions
---@field pairs? boolean Also count each pair of adjacent words as a term. Default true.
---@field min_texts? integer Drop terms that occur in fewer texts than this. Default 1.
---@field stopwords? string[] Words to remove before pairs are formed. Default none.

---Turns each text into a unit vector of TF-IDF weights, ignoring case. A term's weight is its count times ln((1 +
---texts) / (1 + texts with the term)) + 1.
---@param texts string[]
---@param options? warrant.TfIdfOptions
---@return warrant.TermMatrix
function cluster.tfidf(texts, options) end

---@class warrant.Clustering
---@field clusters integer[][] The indices of each cluster's points, from 1. The largest cluster comes first, and so
---does the most central point of each.
---@field inertia number The sum of squared distances to the centres.

---Runs k-means from several k-means++ starts and returns the best result. By default it makes 10 starts, with the run's
---seed. No cluster is empty, so there may be fewer than `k`.
---@param points warrant.TermMatrix|(warrant.Vector|number[])[]
---@param k integer
---@param options? { starts?: integer, seed?: integer }
---@return warrant.Clustering
function cluster.kmeans(points, k, options) end

---@class warrant.TermMatrix
---@operator len: integer
local TermMatrix = {}

---Returns the terms with the greatest mean weight in a group of texts, such as one cluster.
---@param places integer[] The indices of the texts.
---@param count? integer Default 10.
---@return { term: string, weight: number }[]
function TermMatrix:terms(places, count) end

return cluster
