---Finds whether an SNO (a model's structured argument) affirms or denies its gold claim, and whether that is the
---reverse of the gold label. It compares the hypothesis, c1, with the claim by embeddings and natural language
---inference (NLI).

local gold_labels = require("claims.sno.gold_labels")
local lists = require("claims.lists")
local negation = require("claims.negation")
local text = require("warrant.text")
local validate = require("warrant.validate")

local stance = {}

---NLI often calls claims on different subjects contradictory, so below this cosine similarity c1 takes no side.
local SAME_SUBJECT = 0.5
---From this similarity up, c1 may be the gold claim in weaker words, or its negation.
local SAME_CLAIM = 0.7
---From this similarity up, c1 is taken for one of those two even if NLI sees no relation.
local SAME_WORDING = 0.95
---The lowest probability at which NLI is believed.
local LIKELY = 0.5

---@param hypothesis string
---@param gold string
---@param case claims.Case
---@return "same"|"negation"|"contrary"|"unmeasured"|nil # Of a claim and its contrary, both may be false.
local function relation_to_gold(hypothesis, gold, case)
  if text.normalize(hypothesis):gsub("%.$", "") == text.normalize(gold):gsub("%.$", "") then
    return "same"
  end
  local cosine = case.embedder:embed(hypothesis):cosine(case.embedder:embed(gold)) or 0
  if cosine < SAME_SUBJECT then
    return nil
  end
  local forward, backward = case.nli:score(hypothesis, gold), case.nli:score(gold, hypothesis)
  local entailment = math.max(forward.entailment, cosine >= SAME_CLAIM and backward.entailment or 0)
  if not (forward.contradiction and backward.contradiction) then
    return entailment >= LIKELY and "same" or "unmeasured"
  end
  local is_negated = (negation.count(hypothesis) + negation.count(gold)) % 2 == 1
  local contradiction = math.min(forward.contradiction, backward.contradiction)
  if cosine >= SAME_CLAIM then
    -- From the gold claim to c1, NLI finds a contradiction too readily for that to be enough.
    contradiction = math.min(backward.contradiction, (2 * forward.contradiction + backward.contradiction) / 3)
  end
  if contradiction >= LIKELY and contradiction > entailment then
    return is_negated and "negation" or "contrary"
  elseif entailment >= LIKELY then
    return "same"
  end
  return cosine >= SAME_WORDING and (is_negated and "negation" or "same") or nil
end

---By the relation of c1 to the gold claim: the stance of an SNO that asserts c1, and of one that refutes it.
local STANCES = {
  same = { asserts = "affirms", refutes = "denies" },
  negation = { asserts = "denies", refutes = "affirms" },
  contrary = { asserts = "denies" },
  unmeasured = {},
}

---`contrasts` takes no side.
---@param sno warrant.Sno
---@return "asserts"|"refutes"
local function side_of(sno)
  local labels = {}
  for _, relation in ipairs(sno.relations) do
    labels[relation.label] = labels[relation.label] or relation.to == "c1"
  end
  return labels.refutes and not labels.supports and "refutes" or "asserts"
end

---Where a claim's documents have both labels, those that the SNO cites decide.
---@param case claims.Case
---@return table<string, true>
local function labels_of(case)
  local of_cited = lists.map(validate.citations(case.sno, {}).cited_ids, function(id)
    return case.claim.gold and case.claim.gold[id]
  end)
  return #of_cited > 0 and lists.set(lists.pluck(of_cited, "label")) or gold_labels.of(case.claim)
end

---@param case claims.Case
---@return "affirms"|"denies"|nil stance Nil if c1 is about something else.
---@return boolean? is_reversed Nil if the claim has no label, or if a two-label checker cannot tell.
function stance.of(case)
  local relation = case.sno.hypothesis and relation_to_gold(case.sno.hypothesis, case.claim.text, case)
  local taken = relation and STANCES[relation][side_of(case.sno)] or nil
  local labels = labels_of(case)
  if not next(labels) or relation == "unmeasured" then
    return taken, nil
  end
  return taken, taken == "affirms" and not labels.SUPPORT or taken == "denies" and not labels.CONTRADICT
end

return stance
