---The citation gate, which is the first check of an SNO (a model's structured argument). It passes if it cites
---something, cites only documents that it was given, and each piece of evidence is quoted from its document or entailed
---by it.

local entailment = require("claims.sno.entailment")
local json = require("warrant.json")
local lists = require("claims.lists")
local support = require("claims.support")
local validate = require("warrant.validate")

local gate = {}

---Evidence that is not an exact quote passes if its document entails it with at least this calibrated probability.
gate.threshold = 0.75

---@class claims.Unsupported
---@field id string The id of the evidence claim, such as `c2`.
---@field document? string
---@field message string

---@class claims.GateResult: warrant.Citations
---@field unsupported claims.Unsupported[]

---@param piece claims.Grounding
---@return string? message
local function problem_with(piece)
  for _, sentence in ipairs(piece.sentences) do
    if sentence.distortion then
      return ("%s misstates document %s: it %s"):format(piece.id, piece.document, sentence.distortion)
    elseif sentence.score < gate.threshold then
      local form = "%s is no quote of document %s, which does not bear it out (entailment %.2f)"
      return form:format(piece.id, piece.document, sentence.score)
    end
  end
  return not piece.score and ("%s has nothing of document %s"):format(piece.id, piece.document) or nil
end

---@param claim string
---@param sno warrant.Sno
---@param nli warrant.Nli
---@return boolean
local function follows_from_evidence(claim, sno, nli)
  local scores = entailment.by_texts(claim, lists.pluck(support.evidence(sno), "text"), nli)
  return (scores and scores.entailment or 0) >= gate.threshold
end

---A claim that cites nothing may be a conclusion that the SNO draws. If it is then used as evidence, it must follow
---from the cited evidence.
---@param sno warrant.Sno
---@param nli warrant.Nli
---@return claims.Unsupported[]
local function uncited(sno, nli)
  local is_concluded, is_used, found = {}, {}, {}
  for _, relation in ipairs(sno.relations) do
    is_concluded[relation.to] = true
    is_used[relation.from] = is_used[relation.from] or relation.label ~= "contrasts"
  end
  for _, claim in ipairs(sno.claims) do
    if claim.id ~= "c1" and not claim.document then
      if not is_concluded[claim.id] then
        table.insert(found, { id = claim.id, message = claim.id .. " cites no document" })
      elseif is_used[claim.id] and not follows_from_evidence(claim.text, sno, nli) then
        local message = claim.id .. " cites no document, and does not follow from the evidence that does"
        table.insert(found, { id = claim.id, message = message })
      end
    end
  end
  return found
end

---Checks an SNO's citations. The result is `valid` if it passes, and `unsupported` lists the evidence that does not.
---@param subject claims.Subject|claims.Case It must have `documents`.
---@return claims.GateResult
function gate.check(subject)
  local ids, by_id = lists.pluck(subject.documents, "id"), lists.by_id(subject.documents)
  local found = validate.citations(subject.sno, ids) --[[@as claims.GateResult]]
  found.unsupported = json.array(found.cited_ids[1] and uncited(subject.sno, subject.nli) or {})
  local case = { sno = subject.sno, corpus = { by_id = by_id }, nli = subject.nli, embedder = subject.embedder }
  for _, piece in ipairs(support.grounding(case)) do
    local message = by_id[piece.document] and problem_with(piece)
    if message then
      table.insert(found.unsupported, { id = piece.id, document = piece.document, message = message })
    end
  end
  found.valid = found.valid and #found.unsupported == 0
  return found
end

return gate
