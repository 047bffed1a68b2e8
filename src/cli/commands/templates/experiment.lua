-- Run this with: warrant run experiment.lua
-- For what each field means: warrant doc experiment
local metrics = require("warrant.metrics")
local models = require("warrant.models")
local records = require("warrant.records")

---@type warrant.Experiment
return {
  about = "How well does a natural language inference (NLI) model detect entailment?",
  flags = {
    data = { default = "data/pairs.jsonl", help = "A file of premises, hypotheses and labels" },
    nli = { default = "cross-encoder/nli-deberta-v3-xsmall", help = "The model's hub name or folder" },
    threshold = { default = 0.75, min = 0, max = 1, help = "The lowest probability that counts as entailment" },
  },
  items = function(flags)
    return records.rows(flags.data)
  end,
  row = function(pair, flags)
    local p = models.nli(flags.nli):score(pair.premise, pair.hypothesis).entailment
    local said, gold = p >= flags.threshold, pair.label == "entailment"
    return { p = p, said = said, gold = gold, right = said == gold }
  end,
  metrics = {
    accuracy = metrics.mean("right"),
    f1 = metrics.f1("said", "gold"),
    auc = metrics.auc("p", "gold"),
  },
}
