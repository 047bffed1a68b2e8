---The checks that `claims eval` runs on each SNO (a model's structured argument), in order. The module returns a list
---of stages: reorder it, drop one or add your own.

local gate = require("claims.gate")
local metrics = require("warrant.metrics")
local support = require("claims.support")

---What a stage is given.
---@class claims.Case
---@field sno warrant.Sno
---@field claim claims.Claim The gold claim, which people wrote and labelled.
---@field documents claims.Document[] Those that the model was given.
---@field corpus claims.Corpus
---@field nli warrant.Nli The natural language inference model.
---@field embedder warrant.Embedder
---@field with_titles? boolean The evidence is read after the titles of its documents.
---@field passes? fun(stage: string): boolean? Whether another stage passes. Nil if there is none of that name.

---@class claims.Stage
---@field name string
---@field run fun(case: claims.Case): table Returns fields for the row's `validation`.
---@field pass string The field that says whether it passed.
---@field rate? string The name of its pass rate in the summary. By default `NAME_pass_rate`.
---@field means? table<string, string> More metrics for the summary: each name, and the field that it is the mean of.
---@field gate? boolean If true and the stage fails, the later stages are skipped.
---@field excuses? string Makes this stage optional. If it passes, `overall_pass` ignores the stage of this name.

---The lowest calibrated probability that the evidence entails the hypothesis, or contradicts one that the SNO refutes.
local ENTAILMENT_THRESHOLD = 0.75
---The lowest cosine similarity of the hypothesis and the gold claim.
local SIMILARITY_THRESHOLD = 0.70

---@type claims.Stage
local citation = {
  name = "citation",
  gate = true,
  pass = "citation_valid",
  rate = "citation_accuracy_rate",
  means = { mean_citation_recall = "citation_recall" },
  run = function(case)
    local found = gate.check(case)
    return {
      citation_valid = found.valid,
      citation_recall = found.citation_recall,
      cited_ids = found.cited_ids,
      fabricated_ids = found.fabricated_ids,
      unsupported_evidence = found.unsupported,
    }
  end,
}

---@type claims.Stage
local entailment = {
  name = "entailment",
  pass = "entailment_pass",
  means = { mean_entailment_score = "entailment_score" },
  run = function(case)
    local score, label = support.of_position(case)
    return {
      entailment_score = score,
      entailment_pass = score ~= nil and score >= ENTAILMENT_THRESHOLD,
      entailment_of = label,
    }
  end,
}

---@type claims.Stage
local similarity = {
  name = "similarity",
  pass = "similarity_pass",
  rate = "semantic_similarity_rate",
  means = { mean_semantic_similarity = "semantic_similarity" },
  run = function(case)
    local hypothesis = case.sno.hypothesis
    local cosine = hypothesis and metrics.cosine(case.embedder:embed(hypothesis), case.embedder:embed(case.claim.text))
    return { semantic_similarity = cosine, similarity_pass = cosine ~= nil and cosine >= SIMILARITY_THRESHOLD }
  end,
}

---@type claims.Stage
local paraphrase = {
  name = "paraphrase",
  pass = "paraphrase_accepted",
  rate = "paraphrase_acceptance_rate",
  excuses = "similarity",
  run = function(case)
    return { paraphrase_accepted = case.passes("citation") ~= false and case.passes("entailment") == true }
  end,
}

---@type claims.Stage[]
return { citation, entailment, similarity, paraphrase }
