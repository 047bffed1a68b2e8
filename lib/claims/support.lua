-- How well an SNO's hypothesis, quotes and relations are supported, by `warrant.grounding`.

local entailment = require("claims.sno.entailment")
local evidence = require("claims.evidence")
local grounding = require("warrant.grounding")
local lists = require("claims.lists")
local misquotes = require("claims.sno.misquotes")
local quoting = require("claims.quoting")
local task = require("warrant.task")

local support = {}

---A sentence that is not a quote may not add or drop a negation of this many of its document's, the most similar.
support.nearest_count = 3

---The claims beside c1 that cite a document.
---@param sno warrant.Sno
---@return { id: string, text: string, document: string }[]
function support.evidence(sno)
  return lists.filter(sno.claims, function(claim)
    return claim.id ~= "c1" and claim.document
  end)
end

---Whether the SNO relates something to c1, and only ever by refuting it.
---@param sno warrant.Sno
---@return boolean
function support.all_refutes(sno)
  local refutes = false
  for _, relation in ipairs(sno.relations) do
    if relation.to == "c1" and relation.label ~= "refutes" then
      return false
    end
    refutes = refutes or relation.to == "c1"
  end
  return refutes
end

---c1 against the cited evidence. With none, against the document that c1 itself cites. Nil if there is neither.
---@param case claims.Case
---@return claims.BestScores?
function support.of_hypothesis(case)
  local texts, c1 = lists.pluck(support.evidence(case.sno), "text"), lists.by_id(case.sno.claims).c1
  local own_document = #texts == 0 and c1 and case.corpus.by_id[c1.document] or nil
  texts = own_document and own_document.sentences or texts
  local titles = lists.map(case.with_titles and support.evidence(case.sno) or {}, function(piece)
    return case.corpus.by_id[piece.document] and case.corpus.by_id[piece.document].title
  end)
  local titled = own_document or { id = "", title = table.concat(lists.distinct(titles), " "), sentences = {} }
  return case.sno.hypothesis and entailment.by_texts(case.sno.hypothesis, texts, case.nli, titled)
end

---The probability of what the SNO says of c1: that its evidence entails it, or that it refutes it.
---@param case claims.Case
---@return number? score Nil if there is no evidence, or the model cannot measure it.
---@return "entailment"|"contradiction"|nil label
function support.of_position(case)
  local scores, label = support.of_hypothesis(case), support.all_refutes(case.sno) and "contradiction" or "entailment"
  return scores and scores[label], scores and label
end

---@class claims.GroundedSentence
---@field text string
---@field score number A fair quote has 1, a distortion 0, and any other its P(entailment).
---@field quoted boolean
---@field distortion? string How it misstates the document.

---@param part claims.QuotePiece
---@param document claims.Document
---@param case { nli: warrant.Nli, embedder: warrant.Embedder }
---@return claims.GroundedSentence? # Nil if the document is empty.
local function grounded(part, document, case)
  local nearest = part.is_quoted and {} or evidence.select(part.text, document, case.embedder, support.nearest_count)
  local how = misquotes.find(part, document, nearest, case.nli)
  local score = how and 0
    or part.is_quoted and 1
    or grounding.read(part.text, document, { judge = case.nli, embedder = case.embedder }).entailment
  return score and { text = part.text, score = score, quoted = part.is_quoted and not how, distortion = how } or nil
end

---@class claims.Grounding
---@field id string
---@field document string
---@field score? number The mean over its sentences. Nil if its document is unknown or empty.
---@field sentences claims.GroundedSentence[]

---Each evidence claim, sentence by sentence, against the document that it cites.
---@param case { sno: warrant.Sno, corpus: { by_id: table }, nli: warrant.Nli, embedder: warrant.Embedder }
---@return claims.Grounding[]
function support.grounding(case)
  return task.map(support.evidence(case.sno), function(piece)
    local document, sentences, sum = case.corpus.by_id[piece.document], {}, 0
    for _, part in ipairs(document and quoting.pieces(piece.text, document) or {}) do
      local sentence = grounded(part, document, case)
      sentences[#sentences + 1], sum = sentence, sum + (sentence and sentence.score or 0)
    end
    return {
      id = piece.id,
      document = piece.document,
      score = #sentences > 0 and sum / #sentences or nil,
      sentences = sentences,
    }
  end)
end

---@class claims.Relation
---@field from string
---@field label string
---@field to string
---@field entailment number
---@field contradiction? number Nil with a two-label checker.
---@field score? number The probability of what the label says. Nil for `contrasts`, which NLI has no word for, and
---for `refutes` with a two-label checker.

---Each relation, with its first claim as the premise.
---@param case { sno: warrant.Sno, nli: warrant.Nli }
---@return claims.Relation[]
function support.relations(case)
  local claims = lists.by_id(case.sno.claims)
  return task.map(case.sno.relations, function(relation)
    local scores = assert(entailment.by_texts(claims[relation.to].text, { claims[relation.from].text }, case.nli))
    return {
      from = relation.from,
      label = relation.label,
      to = relation.to,
      entailment = scores.entailment,
      contradiction = scores.contradiction,
      score = ({ supports = scores.entailment, refutes = scores.contradiction })[relation.label],
    }
  end)
end

return support
