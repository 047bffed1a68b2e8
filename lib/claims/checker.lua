-- Checks one claim against documents. It is given no gold labels.

local doubt = require("claims.check.doubt")
local evidence = require("claims.evidence")
local json = require("warrant.json")
local lists = require("claims.lists")
local quotes = require("claims.quotes")
local task = require("warrant.task")
local verdict = require("claims.verdict")

local checker = {}

---@class claims.CheckSettings
---@field nli warrant.Nli
---@field embedder warrant.Embedder
---@field sentence_count integer
---@field by_words? boolean Sentences are chosen by their words as well as by their embeddings.
---@field thresholds? { support: number, contradict: number, two_label?: number }

---@class claims.Finding
---@field doc_id string
---@field title string
---@field file? string
---@field label? "SUPPORT"|"CONTRADICT"
---@field entailment? number The three probabilities are nil for a document with no text.
---@field neutral? number This and the next are also nil with a two-label checker.
---@field contradiction? number
---@field truncated? boolean Part of some window did not fit the model.
---@field truncated_in_ranking? integer[] Sentences that the embedder compared with the claim only in part.
---@field similarity? number The cosine of the claim and the nearest sentence.
---@field windows integer
---@field seen integer[] The sentences of the deciding window, from 0.
---@field quotes claims.Sentence[]

---What one document says of the claim, with no label yet.
---@param claim string
---@param document claims.Document
---@param settings claims.CheckSettings
---@return claims.Finding
function checker.read(claim, document, settings)
  ---@type claims.Finding
  local finding =
    { doc_id = document.id, title = document.title, file = document.file, windows = 0, seen = {}, quotes = {} }
  local sentences, truncated =
    evidence.select(claim, document, settings.embedder, settings.sentence_count, settings.by_words)
  finding.truncated_in_ranking = #truncated > 0 and truncated or nil
  if #sentences == 0 then
    return finding
  end
  for _, sentence in ipairs(sentences) do
    finding.similarity = math.max(finding.similarity or -1, sentence.similarity)
  end
  local windows = evidence.score(claim, document, sentences, settings.nli)
  local deciding = verdict.deciding_window(windows)
  local scores = deciding.scores
  finding.entailment, finding.neutral, finding.contradiction = scores.entailment, scores.neutral, scores.contradiction
  finding.windows, finding.seen = #windows, lists.pluck(deciding.sentences, "index")
  finding.quotes = quotes.choose(claim, document, deciding.sentences)
  for _, quote in ipairs(document.places and finding.quotes or {}) do
    local place = assert(document.places)[quote.index + 1]
    quote.page, quote.line = place.page, place.line
  end
  for _, window in ipairs(windows) do
    finding.truncated = finding.truncated or window.scores.truncated
  end
  return finding
end

---@class claims.Passage
---@field doc_id string
---@field file? string
---@field page? integer
---@field line? integer
---@field quote string

---The best quote of the document that says the most. With no label that is the nearest that was found.
---@param findings claims.Finding[]
---@return claims.Passage?
local function passage_of(findings)
  local best, most = nil, -math.huge
  for _, finding in ipairs(findings) do
    local weight = finding.label and 2 - doubt(finding) or finding.quotes[1] and finding.similarity or -math.huge
    best, most = weight > most and finding or best, math.max(weight, most)
  end
  local quote = best and best.quotes[1] or {}
  return best and { doc_id = best.doc_id, file = best.file, page = quote.page, line = quote.line, quote = quote.text }
end

---@class claims.Checked
---@field claim string
---@field verdict "SUPPORT"|"CONTRADICT"|"MIXED"|"NOT_ENOUGH_INFO"
---@field evidence table<string, claims.Prediction> The documents that earned a label, with their probabilities.
---@field documents claims.Finding[] All that were examined.
---@field passage? claims.Passage
---@field place? string Where the draft says it.
---@field source? "cited"|"retrieved" How the documents were chosen.
---@field gold? claims.Tally

---The claim's row, in SciFact's prediction format with further keys.
---@param claim string
---@param documents claims.Document[]
---@param settings claims.CheckSettings
---@return claims.Checked
function checker.check(claim, documents, settings)
  local findings = task.map(documents, function(document)
    local finding = checker.read(claim, document, settings)
    finding.label = finding.entailment and verdict.label(finding, settings.thresholds)
    return finding
  end)
  local predictions = json.object()
  for _, finding in ipairs(findings) do
    if finding.label then
      predictions[finding.doc_id] = {
        label = finding.label,
        sentences = lists.pluck(finding.quotes, "index"),
        entailment = finding.entailment,
        neutral = finding.neutral,
        contradiction = finding.contradiction,
      }
    end
  end
  return {
    claim = claim,
    verdict = verdict.overall(predictions),
    evidence = predictions,
    documents = findings,
    passage = passage_of(findings),
  }
end

return checker
