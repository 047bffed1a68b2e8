---@meta warrant.models

---Runs local models for natural language inference (NLI), classifying, reranking, tagging and embeddings. Name a model
---by its Hugging Face hub name or by a folder. Opening one is cheap, and the same arguments give the same handle. Its
---files are downloaded at the first call, and its weights are loaded at the first call that is not in the cache.
---
---```lua
---local nli = require("warrant.models").nli("cross-encoder/nli-deberta-v3-xsmall")
---print(nli:score("A dog runs in a park.", "An animal is outside.").entailment)
---```
local models = {}

---@class warrant.ModelOptions
---@field precision? "f32"|"int8"|"f16" Defaults to `--precision`, or else to f32 on the CPU and f16 on a GPU.
---@field device? string "auto", "cpu", "cuda" or "cuda:N". Defaults to `--device`.

---@class warrant.ClassifierOptions: warrant.ModelOptions
---@field adapter? string A LoRA adapter, as a PEFT folder or hub name. Such a folder may also be given as the model.
---@field prefer_int8? boolean Use int8 on a CPU, unless `precision` or `--precision` names another.

---@class warrant.NliOptions: warrant.ClassifierOptions
---@field labels? string[] The names of its outputs in order, such as `{ "unsupported", "supported" }`.

---Opens an NLI model, which says whether one text follows from another, or a checker that has only two labels.
---`NAME:unsupported,supported` is another way to give `labels`, which works in any `--nli` flag.
---@param name string
---@param options? warrant.NliOptions
---@return warrant.Nli
function models.nli(name, options) end

---Opens a model that gives a text, or a pair of texts, one of its labels.
---@param name string
---@param options? warrant.ClassifierOptions
---@return warrant.Classifier
function models.classifier(name, options) end

---Opens a cross-encoder that says how well a text answers a query.
---@param name string
---@param options? warrant.ModelOptions
---@return warrant.Reranker
function models.reranker(name, options) end

---Opens a model that labels parts of a text, such as names.
---@param name string
---@param options? warrant.ModelOptions
---@return warrant.Tagger
function models.tagger(name, options) end

---@class warrant.EmbedderOptions: warrant.ModelOptions
---@field prompt? string The prompt for the calls that name none. Defaults to the model's own default, if it has one.

---Opens a sentence-transformers model, with the pooling and maximum length that its files specify. It may be an
---encoder, or a decoder such as Qwen3-Embedding. For a spec like `openai:MODEL` it returns what `llm.open` does, which
---also has an `embed` method.
---@param name string
---@param options? warrant.EmbedderOptions
---@return warrant.Embedder
function models.embedder(name, options) end

---An NLI model's three probabilities. A two-label checker has only the first.
---@class warrant.Scores
---@field entailment number
---@field neutral? number
---@field contradiction? number
---@field truncated boolean The pair was too long, so the end of the longer text was cut.

---@class warrant.Nli
---@field name string
local Nli = {}

---Returns the probabilities that the premise entails, is neutral to, or contradicts the hypothesis.
---@param premise string
---@param hypothesis string
---@return warrant.Scores
function Nli:score(premise, hypothesis) end

---Counts the tokens of a text or a pair before any truncation, including the model's special tokens.
---@param first string
---@param second? string
---@return integer
function Nli:count_tokens(first, second) end

---Returns the most tokens that the model accepts.
---@return integer
function Nli:max_tokens() end

---@class warrant.Classified
---@field label string The label with the highest score.
---@field scores table<string, number> By label. They are probabilities, unless the model was trained for regression.
---@field truncated boolean The input was too long, so the end of the longer text was cut.

---@class warrant.Classifier
---@field name string
---@field count_tokens fun(self: self, first: string, second?: string): integer
---@field max_tokens fun(self: self): integer
local Classifier = {}

---Returns the label of a text or a pair, and the score of each label.
---@param text string
---@param pair? string
---@return warrant.Classified
function Classifier:classify(text, pair) end

---@class warrant.Reranker
---@field name string
---@field count_tokens fun(self: self, first: string, second?: string): integer
---@field max_tokens fun(self: self): integer
local Reranker = {}

---Returns the number that sentence-transformers gives: higher is better. It is between 0 and 1, or a logit if the
---model's files say so.
---@param query string
---@param text string
---@return number
function Reranker:score(query, text) end

---A labelled part of a text. `text:sub(start, stop)` is its `text`.
---@class warrant.Tagged
---@field start integer
---@field stop integer
---@field text string
---@field label string Without a mark such as `B-`.
---@field score number The mean probability of its words' labels.

---@class warrant.Tagger
---@field name string
---@field count_tokens fun(self: self, first: string, second?: string): integer
---@field max_tokens fun(self: self): integer
local Tagger = {}

---Returns the spans of `text` that have a label other than `O`, in order. With `pair` they are those of `pair`, and
---`text` is its context. A word has the label of its first token; `by = "token"` lets each token keep its own.
---@param text string
---@param pair? string
---@param options? { by?: "word"|"token" }
---@return warrant.Tagged[] spans A long text is read in windows.
---@return true? truncated The context was too long, so its end was cut.
function Tagger:tag(text, pair, options) end

---@class warrant.Embedder
---@field name string
local Embedder = {}

---Returns the embedding of a text. `prompt` names one of the model's prompts, such as "query", to put before it.
---@param text string
---@param options? { prompt?: string }
---@return warrant.Vector
function Embedder:embed(text, options) end

---Counts the tokens of a text before any truncation, with the model's special tokens and this handle's prompt.
---@param text string
---@return integer
function Embedder:count_tokens(text) end

---Returns the most tokens that the model accepts.
---@return integer
function Embedder:max_tokens() end

---A compact list of numbers: `#v` is its length and `v[i]` is an element. JSON encodes it as a list.
---@class warrant.Vector
---@field truncated boolean The text was too long, so its end was cut.
---@operator len: integer
local Vector = {}

---The cosine similarity to another vector, or nil if either is all zeros.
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
