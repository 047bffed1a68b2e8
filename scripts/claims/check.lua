local accuracy = require("claims.check.accuracy")
local at_stake = require("claims.check.at_stake")
local checker = require("claims.checker")
local documents = require("claims.documents")
local encoders = require("claims.check.encoders")
local gold_labels = require("claims.sno.gold_labels")
local inputs = require("claims.datasets.inputs")
local lists = require("claims.lists")
local metrics = require("warrant.metrics")
local prose = require("claims.prose")
local report = require("claims.check.report")
local retrieval = require("claims.retrieval")
local run = require("warrant.run")
local scifact = require("claims.scifact")

local SAMPLE = "data/claims/claims.jsonl"

---@type claims.Corpus, claims.Finder, integer?
local corpus, find, retrieved
---@type warrant.GroundingOptions
local options

---@param row table
---@return boolean
local function has_label(row)
  return row.label ~= nil
end

---A claim that failed counts as wrong, and sure of it.
---@param measure fun(rows: claims.Judged[]): number?
---@param better "higher"|"lower"
---@return warrant.Metric
local function against_labels(measure, better)
  return metrics.custom(function(rows)
    local judged = {}
    for position, row in ipairs(lists.filter(rows, has_label)) do
      local gold = row.label == "supported"
      local probability = row.error and (gold and 0 or 1) or row.probability or 0
      judged[position] =
        { gold = gold, said = row.error and not gold or row.verdict == "SUPPORT", probability = probability }
    end
    return measure(judged)
  end, { where = "label", better = better })
end

local all_metrics = scifact.metrics()
all_metrics.balanced_accuracy = against_labels(accuracy.balanced, "higher")
all_metrics.calibration_error = against_labels(accuracy.calibration_error, "lower")

---@type warrant.Experiment
return {
  about = "Check whether documents support or contradict each claim, using a local model",
  flags = encoders.with_judge_flags({
    claims = { default = SAMPLE, help = "The claims: rows of {id, claim, cited_doc_ids}, or one on each line" },
    text = { help = "Check each sentence of this draft or model answer, instead of --claims" },
    corpus = {
      default = "data/claims/corpus.jsonl",
      help = "The documents: a folder of text, Markdown and PDF files, or rows of {doc_id, title, abstract}",
    },
    retrieve = {
      type = "integer",
      min = 1,
      help = ("Ignore citations, and retrieve this many documents [default: %d if a claim cites none]"):format(
        documents.uncited_count
      ),
    },
    least_share = {
      default = retrieval.least_share,
      min = 0,
      max = 1,
      help = "Skip retrieved documents that score below this fraction of the best one; 0 keeps all",
    },
    fuse = { default = false, help = "Retrieve by embeddings as well as by keywords (BM25)" },
    sentences = {
      type = "integer",
      min = 0,
      help = "The judge sees just this many sentences of each document, or all for 0 [default: 5, and what they lack]",
    },
  }),

  items = function(flags)
    if flags.text and flags.claims ~= SAMPLE then
      run.warn(("--text is checked, so %s is ignored"):format(flags.claims))
    end
    local claims = flags.text and prose.claims(flags.text) or inputs.claims(flags.claims)
    corpus = inputs.corpus(flags.corpus, flags.text or flags.claims)
    options = encoders.grounding_options(flags)
    find = retrieval.finder(corpus, flags.fuse and encoders.embedder(flags) or nil)
    retrieved = flags.retrieve
    return claims
  end,

  row = function(claim, flags)
    local found, source = documents.for_claim(claim, corpus, find, flags)
    local row = checker.check(claim.text, found, {
      nli = options.judge --[[@as warrant.Nli]],
      embedder = encoders.embedder(flags),
      sentence_count = flags.sentences,
      thresholds = options.thresholds,
      together = source == "cited",
    })
    row.source, row.place = source, flags.text and claim.place
    row.gold = claim.gold and scifact.tally(row.evidence, claim.gold)
    return row
  end,

  identify = function(claim)
    local label = claim.label or claim.gold and gold_labels.overall(claim)
    return { claim = claim.text, label = label, at_stake = at_stake(claim, retrieved) }
  end,
  pair_by = "text",
  volatile = { "place" },
  show = report.verdict,
  columns = {
    "id",
    "claim",
    "verdict",
    "passage.doc_id",
    "passage.page",
    "passage.line",
    "passage.quote",
    "place",
    "error",
  },
  lead = { "abstract_label_only_f1" },
  count_failed = true,
  metrics = all_metrics,
}
