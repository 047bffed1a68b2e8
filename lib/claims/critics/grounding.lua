---Scores how well the claims of an SNO follow from their evidence: the mean, over its claims, of the highest
---probability that evidence entails the claim.
---
---The evidence of a claim that cites a document is that document. The evidence of any other claim is the claims that
---are related to it. Each of those counts no more than its own score, so an invented quote supports nothing.

local lists = require("claims.lists")
local support = require("claims.support")

---A claim that scores below this gets a remark.
local REMARK_BELOW = 0.5

---The weakest sentence counts, since one invented sentence spoils a quote.
---@param case table
---@return table<string, number>
local function by_documents(case)
  local scores = {}
  for _, piece in ipairs(support.grounding(case)) do
    scores[piece.id] = piece.score and 1 or 0
    for _, sentence in ipairs(piece.sentences) do
      scores[piece.id] = math.min(scores[piece.id], sentence.score)
    end
  end
  return scores
end

---A claim that the SNO refutes is scored by the probability of contradiction, and cannot support other claims.
---A refutation that the model cannot measure earns nothing.
---@param cited table<string, number>
---@param relations claims.Relation[]
---@return table<string, number>
local function by_relations(cited, relations)
  local scores, as_premise, has_risen = {}, {}, true
  while has_risen do
    has_risen = false
    for _, relation in ipairs(relations) do
      local score = not cited[relation.to]
        and (relation.score or 0) * (cited[relation.from] or as_premise[relation.from] or 0)
      if score and relation.label == "supports" and score > (as_premise[relation.to] or 0) then
        as_premise[relation.to], has_risen = score, true
      end
      scores[relation.to] = score and math.max(scores[relation.to] or 0, score) or nil
    end
  end
  return scores
end

---The hypothesis, c1, may follow only from all its evidence together.
---@param case table
---@param cited table<string, number>
---@return number
local function by_all_evidence(case, cited)
  local weakest = 1
  for _, score in pairs(cited) do
    weakest = math.min(weakest, score)
  end
  return weakest * (support.of_position(case) or 0)
end

---@type claims.Critic
return {
  weight = 0.4,
  judge = function(subject)
    local sno, corpus = subject.sno, { by_id = lists.by_id(subject.documents or {}) }
    local case = { sno = sno, corpus = corpus, nli = subject.nli, embedder = subject.embedder }
    case.with_titles = subject.with_titles
    local cited = subject.documents and by_documents(case) or {}
    -- With no documents, evidence is assumed to be true and is left out of the mean.
    for _, piece in ipairs(not subject.documents and support.evidence(sno) or {}) do
      cited[piece.id] = 1
    end
    local related = by_relations(cited, support.relations(case))
    related.c1 = math.max(related.c1 or 0, by_all_evidence(case, cited))
    local claims, remarks, sum, count = {}, {}, 0, 0
    for _, claim in ipairs(sno.claims) do
      if subject.documents or not cited[claim.id] then
        local score = cited[claim.id] or related[claim.id] or 0
        claims[claim.id], sum, count = score, sum + score, count + 1
        local source = cited[claim.id] and "document " .. claim.document or "its evidence"
        remarks[#remarks + 1] = score < REMARK_BELOW
            and ("%s is not borne out by %s (%.2f)"):format(claim.id, source, score)
          or nil
      end
    end
    return { score = sum / count, claims = claims, remarks = remarks }
  end,
}
