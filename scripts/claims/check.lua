local at_stake = require("claims.check.at_stake")
local checker = require("claims.checker")
local documents = require("claims.documents")
local encoders = require("claims.check.encoders")
local evidence = require("claims.evidence")
local inputs = require("claims.datasets.inputs")
local lists = require("claims.lists")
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
---@type number?
local two_label_threshold

---The default is far too low for a two-label checker, which has one of its own.
---@param flags table
---@return boolean
local function has_own_threshold(flags)
  local is_named = lists.find(run.provenance().arguments, function(argument)
    return argument:match("^%-%-support%-threshold")
  end)
  return is_named ~= nil or flags.support_threshold ~= verdict.support_threshold
end

---@type warrant.Experiment
return {
  about = "Check whether documents support or contradict each claim, using a local model",
  flags = {
    claims = { default = SAMPLE, help = "The claims: rows of {id, claim, cited_doc_ids}, or one on each line" },
    text = { help = "Check each sentence of this draft or model answer, instead of --claims" },
    corpus = {
      default = "data/claims/corpus.jsonl",
      help = "The documents: a folder of text, Markdown and PDF files, or rows of {doc_id, title, abstract}",
    },
    nli = encoders.nli_flag,
    embedder = encoders.embedder_flag("that finds the sentences most similar to a claim"),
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
      default = evidence.sentence_count,
      type = "integer",
      min = 0,
      help = "How many sentences of each document the model sees; 0 means all",
    },
    support_threshold = {
      default = verdict.support_threshold,
      min = 0,
      help = "The lowest probability of entailment that gives SUPPORT; for a two-label checker the default is 0.5",
    },
    contradict_threshold = {
      default = verdict.contradict_threshold,
      min = 0,
      help = "The lowest probability of contradiction that gives CONTRADICT",
    },
  },

  items = function(flags)
    if math.max(flags.support_threshold, flags.contradict_threshold) > 1 then
      run.warn("thresholds are probabilities, so one above 1 is never reached")
    end
    if flags.text and flags.claims ~= SAMPLE then
      run.warn(("--text is checked, so %s is ignored"):format(flags.claims))
    end
    local claims = flags.text and prose.claims(flags.text) or inputs.claims(flags.claims)
    corpus = inputs.corpus(flags.corpus, flags.text or flags.claims)
    -- Fetches the model now, so that a wrong name is reported before any other work.
    models.nli(flags.nli):max_tokens()
    find = retrieval.finder(corpus, flags.fuse and encoders.embedder(flags) or nil)
    retrieved = flags.retrieve
    two_label_threshold = not has_own_threshold(flags) and (rawget(verdict, "two_label_threshold") or 0.5) or nil
    return claims
  end,

  row = function(claim, flags)
    local found, source = documents.for_claim(claim, corpus, find, flags)
    local row = checker.check(claim.text, found, {
      nli = models.nli(flags.nli),
      embedder = encoders.embedder(flags),
      sentence_count = flags.sentences,
      by_words = true,
      thresholds = {
        support = flags.support_threshold,
        contradict = flags.contradict_threshold,
        two_label = two_label_threshold,
      },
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
