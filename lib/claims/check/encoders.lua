-- The two local models that the commands share, and their flags: one for natural language inference (NLI), and one
-- that embeds sentences.

local models = require("warrant.models")

local encoders = {}

encoders.nli_flag = {
  default = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
  help = "The natural language inference (NLI) model or two-label checker: a Hugging Face name or a folder",
}

---@param purpose string What the command uses it for.
---@return warrant.Flag
function encoders.embedder_flag(purpose)
  return { default = "sentence-transformers/all-MiniLM-L6-v2", help = "The embedding model " .. purpose }
end

---It is cheap, and in f32 the same sentences are chosen under every `--precision`.
---@param flags table
---@return warrant.Embedder
function encoders.embedder(flags)
  return models.embedder(flags.embedder, { precision = "f32" })
end

---@param flags table
---@param corpus? claims.Corpus
---@return { nli: warrant.Nli, embedder: warrant.Embedder, corpus: claims.Corpus }
function encoders.tools(flags, corpus)
  return { nli = models.nli(flags.nli), embedder = encoders.embedder(flags), corpus = corpus }
end

return encoders
