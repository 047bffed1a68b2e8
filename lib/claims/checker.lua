-- Checks one claim against documents. It is given no gold labels.

local doubt = require("claims.check.doubt")
local grounding = require("warrant.grounding")
local json = require("warrant.json")
local lists = require("claims.lists")
local sources = require("claims.sources")
local task = require("warrant.task")
local verdict = require("claims.verdict")

local checker = {}

---@class claims.CheckSettings
---@field nli warrant.Nli
---@field embedder warrant.Embedder
---@field sentence_count? integer
---@field thresholds? claims.Levels
---@field together? boolean If no document settles the claim alone, they are read as one.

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

---What one document says of the claim.
---@param claim string
---@param document claims.Document
---@param settings claims.CheckSettings
---@return claims.Finding
function checker.read(claim, document, settings)
  return grounding.read(claim, document, {
    judge = settings.nli,
    embedder = settings.embedder,
    sentences = settings.sentence_count,
    thresholds = settings.thresholds,
  })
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
---@field probability? number The highest probability of support that was found.
---@field together? claims.Finding What the documents say as one, if none settles it alone.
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
    return checker.read(claim, document, settings)
  end)
  local predictions, probability = json.object(), nil
  for _, finding in ipairs(findings) do
    probability = finding.entailment and math.max(probability or 0, finding.entailment) or probability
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
  local is_open = settings.together and #documents > 1 and not next(predictions)
  local together = is_open and checker.read(claim, sources.pool(documents), settings) or nil
  return {
    claim = claim,
    verdict = together and together.label == "SUPPORT" and "SUPPORT" or verdict.overall(predictions),
    probability = together and together.entailment and math.max(probability or 0, together.entailment) or probability,
    together = together,
    evidence = predictions,
    documents = findings,
    passage = passage_of(findings),
  }
end

return checker
