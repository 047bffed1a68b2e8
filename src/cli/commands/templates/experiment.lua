local metrics = require("warrant.metrics")
local models = require("warrant.models")
local records = require("warrant.records")

---@type warrant.Experiment
return {
  about = "How often does an NLI model find the entailments?",
  flags = {
    data = { default = "data/pairs.jsonl", help = "rows of premise, hypothesis and label" },
    nli = { default = "cross-encoder/nli-deberta-v3-xsmall", help = "hub name or folder" },
    threshold = { default = 0.75, min = 0, max = 1, help = "least P(entailment) to accept" },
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
