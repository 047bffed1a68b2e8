-- Tests whether an embedder and a natural language inference (NLI) model can tell a paraphrase from a
-- negation. The two rows of a finding are not independent, so `group` has the intervals resample them together.
local metrics = require("warrant.metrics")
local models = require("warrant.models")

---Each entry holds a finding, its paraphrase and its negation.
local FINDINGS = {
  {
    "The drug lowers blood pressure.",
    "The medicine reduces hypertension.",
    "The drug does not lower blood pressure.",
  },
  { "The alloy resists rust.", "The metal does not corrode easily.", "The alloy does not resist rust." },
  { "Sleep improves memory.", "People remember better after sleeping.", "Sleep does not improve memory." },
  { "The glacier is shrinking.", "The ice is getting smaller.", "The glacier is not shrinking." },
  { "Bees prefer blue flowers.", "Blue blossoms are the bees' favourite.", "Bees do not prefer blue flowers." },
  { "The tax raised prices.", "Things cost more because of the levy.", "The tax did not raise prices." },
}

---@type warrant.Experiment
return {
  about = "Can embeddings, or NLI, tell a paraphrase from a negation?",
  flags = {
    embedder = { default = "sentence-transformers/all-MiniLM-L6-v2", help = "A model on the hub, or a folder" },
    nli = { default = "cross-encoder/nli-deberta-v3-xsmall", help = "A model on the hub, or a folder" },
  },
  items = function()
    local items = {}
    for _, texts in ipairs(FINDINGS) do
      table.insert(items, { finding = texts[1], variant = texts[2], agrees = true })
      table.insert(items, { finding = texts[1], variant = texts[3], agrees = false })
    end
    return items
  end,
  row = function(item, flags)
    local embedder = models.embedder(flags.embedder)
    return {
      finding = item.finding,
      variant = item.variant,
      agrees = item.agrees,
      cosine = embedder:embed(item.finding):cosine(embedder:embed(item.variant)),
      entailment = models.nli(flags.nli):score(item.finding, item.variant).entailment,
    }
  end,
  group = "finding",
  metrics = {
    cosine_auc = metrics.auc("cosine", "agrees"),
    entailment_auc = metrics.auc("entailment", "agrees"),
  },
}
