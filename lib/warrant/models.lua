---@meta warrant.models

---Local models, by hub name or folder. Constructors are cheap and give the same handle for the same
---arguments: files are fetched at the first call, and weights are loaded at the first that is not cached.
local models = {}

---@class warrant.ModelOptions
---@field precision? "f32"|"int8"|"f16" By default that of `--precision`, else f32 on the CPU and f16 on a GPU.
---@field device? string "auto", "cpu", "cuda" or "cuda:N". By default that of `--device`.

---A natural-language-inference model: BERT, RoBERTa or DeBERTa-v3.
---@param name string
---@param options? warrant.ModelOptions
---@return warrant.Nli
function models.nli(name, options) end

---A sentence-transformers model, with the pooling and length that its files state: an encoder, or a
---decoder such as Qwen3-Embedding. For `openai:MODEL[@BASE_URL]` it gives what `llm.open` does, which has `embed`.
---@param name string
---@param options? warrant.ModelOptions
---@return warrant.Embedder
function models.embedder(name, options) end

---@class warrant.Scores
---@field entailment number
---@field neutral number
---@field contradiction number
---@field truncated boolean The pair was too long, so the end of the longer text was cut.

---@class warrant.Nli
---@field name string
local Nli = {}

---The probabilities that the premise entails, is neutral to, or contradicts the hypothesis.
---@param premise string
---@param hypothesis string
---@return warrant.Scores
function Nli:score(premise, hypothesis) end

---The length of a text or a pair before any cut, with the tokens that the model adds.
---@param first string
---@param second? string
---@return integer
function Nli:count_tokens(first, second) end

---The most tokens that the model takes.
---@return integer
function Nli:max_tokens() end

---@class warrant.Embedder
---@field name string
local Embedder = {}

---The vector of a text.
---@param text string
---@return warrant.Vector
function Embedder:embed(text) end

---The length of a text before any cut, with the tokens that the model adds.
---@param text string
---@return integer
function Embedder:count_tokens(text) end

---The most tokens that the model takes.
---@return integer
function Embedder:max_tokens() end

---A native list of numbers: `#v` is its length and `v[i]` an element. JSON encodes it as a list.
---@class warrant.Vector
---@field truncated boolean The text was too long, so its end was cut.
---@operator len: integer
local Vector = {}

---The cosine to another vector, or nil if either is all zeros.
---@param other warrant.Vector|number[]
---@return number?
function Vector:cosine(other) end

---The dot product.
---@param other warrant.Vector|number[]
---@return number
function Vector:dot(other) end

---The Euclidean length.
---@return number
function Vector:norm() end

---The numbers as a Lua list.
---@return number[]
function Vector:totable() end

return models
