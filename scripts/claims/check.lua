local at_stake = require("claims.check.at_stake")
local checker = require("claims.checker")
local documents = require("claims.documents")
local evidence = require("claims.evidence")
local inputs = require("claims.datasets.inputs")
local models = require("warrant.models")
local prose = require("claims.prose")
local report = require("claims.check.report")
local retrieval = require("claims.retrieval")
local run = require("warrant.run")
local scifact = require("claims.scifact")
local verdict = require("claims.verdict")

local SAMPLE = "data/claims/claims.jsonl"

---@type claims.Corpus, claims.Finder, integer?
local corpus, find, retrieved

---@type warrant.Experiment
return {
  about = "Check claims against documents with a local NLI model",
  flags = {
    claims = { default = SAMPLE, help = "rows of {id, claim, cited_doc_ids, evidence}: JSON, CSV, or a claim a line" },
    text = { help = "a draft or a model's answer, in place of --claims; each sentence is checked" },
    corpus = {
      default = "data/claims/corpus.jsonl",
      help = "a folder of text, Markdown and PDF files, or rows of {doc_id, title, abstract}",
    },
    nli = { default = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli", help = "hub name or folder" },
    embedder = { default = "sentence-transformers/all-MiniLM-L6-v2", help = "finds the sentences nearest a claim" },
    retrieve = {
      type = "integer",
      min = 1,
      help = ("documents to retrieve for every claim, ignoring citations (else %d if it cites none)"):format(
        documents.uncited_count
      ),
    },
    least_share = {
      default = retrieval.least_share,
      min = 0,
      max = 1,
      help = "of the best score, for a retrieved document to be read; 0 reads all",
    },
    fuse = { default = false, help = "retrieve by embeddings as well as by BM25" },
    sentences = {
      default = evidence.sentence_count,
      type = "integer",
      min = 0,
      help = "sentences of a document that the model sees; 0 for all",
    },
    support_threshold = { default = verdict.support_threshold, min = 0, help = "least P(entailment) for SUPPORT" },
    contradict_threshold = {
      default = verdict.contradict_threshold,
      min = 0,
      help = "least P(contradiction) for CONTRADICT",
    },
  },

  items = function(flags)
    if math.max(flags.support_threshold, flags.contradict_threshold) > 1 then
      run.warn("thresholds are probabilities, so one above 1 is never reached")
    end
    if flags.text and flags.claims ~= SAMPLE then
      run.warn(("--text is checked, and not %s"):format(flags.claims))
    end
    local claims = flags.text and prose.claims(flags.text) or inputs.claims(flags.claims)
    corpus = inputs.corpus(flags.corpus, flags.text or flags.claims)
    -- Fetches the model now, so that a wrong name is reported before any other work.
    models.nli(flags.nli):max_tokens()
    find = retrieval.finder(corpus, flags.fuse and models.embedder(flags.embedder, { precision = "f32" }) or nil)
    retrieved = flags.retrieve
    return claims
  end,

  row = function(claim, flags)
    local found, source = documents.for_claim(claim, corpus, find, flags)
    local row = checker.check(claim.text, found, {
      nli = models.nli(flags.nli),
      -- It is cheap, and in f32 the same sentences are chosen under every --precision.
      embedder = models.embedder(flags.embedder, { precision = "f32" }),
      sentence_count = flags.sentences,
      thresholds = { support = flags.support_threshold, contradict = flags.contradict_threshold },
    })
    row.source, row.place = source, flags.text and claim.place
    row.gold = claim.gold and scifact.tally(row.evidence, claim.gold)
    return row
  end,

  identify = function(claim)
    return { claim = claim.text, at_stake = at_stake(claim, retrieved) }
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
  metrics = scifact.metrics(),
}
