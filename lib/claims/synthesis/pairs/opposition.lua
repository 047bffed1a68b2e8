-- How far two SNOs are opposed, and over what evidence.

local lists = require("claims.lists")
local support = require("claims.support")
local task = require("warrant.task")
local text = require("warrant.text")

local opposition = {}

---The share of the score that rests on the evidence taking sides. The rest is NLI between the hypotheses.
opposition.split_weight = 0.2

---@param member claims.Member
---@param id string
---@return string[] # The sentences that it quotes from that document.
function opposition.sentences_from(member, id)
  local sentences = {}
  for _, piece in ipairs(support.evidence(member.sno)) do
    for _, sentence in ipairs(piece.document == id and text.sentences(piece.text) or {}) do
      table.insert(sentences, sentence)
    end
  end
  return sentences
end

---@param a claims.Member
---@param b claims.Member
---@return claims.SharedEvidence[] shared
---@return number? entanglement The Jaccard index of their documents. Nil if neither cites one.
function opposition.shared_evidence(a, b)
  local is_cited, shared = lists.set(b.cited), {}
  for _, id in ipairs(a.cited) do
    if is_cited[id] then
      local is_quoted, passages = lists.set(lists.map(opposition.sentences_from(b, id), text.fold)), {}
      for _, sentence in ipairs(opposition.sentences_from(a, id)) do
        passages[#passages + 1], is_quoted[text.fold(sentence)] =
          is_quoted[text.fold(sentence)] and sentence or nil, nil
      end
      table.insert(shared, { doc_id = id, passages = passages })
    end
  end
  local either = #a.cited + #b.cited - #shared
  return shared, either > 0 and #shared / either or nil
end

---NLI between the hypotheses, both ways. An SNO whose evidence all refutes its hypothesis denies it: it opposes one
---that asserts what entails it, and no other that denies.
---@param a claims.Member
---@param b claims.Member
---@param nli warrant.Nli
---@return number? opposed Nil if that takes a contradiction, and the model is a two-label checker.
---@return warrant.Scores[] both_ways
function opposition.of(a, b, nli)
  local ways = task.map({ { a, b }, { b, a } }, function(way)
    return nli:score(way[1].text, way[2].text)
  end)
  local a_denies, b_denies = support.all_refutes(a.sno), support.all_refutes(b.sno)
  if a_denies and b_denies then
    return 0, ways
  elseif a_denies or b_denies then
    return ways[b_denies and 1 or 2].entailment, ways
  end
  return ways[1].contradiction and (ways[1].contradiction + ways[2].contradiction) / 2, ways
end

---From 0 to 1: how far an SNO's evidence is for its position rather than against. A half if it has none.
---@param member claims.Member
---@param nli warrant.Nli
---@return number? # Nil with a two-label checker.
function opposition.backing(member, nli)
  local entailment, contradiction = 1e-9, 1e-9
  for _, relation in ipairs(support.relations({ sno = member.sno, nli = nli })) do
    if not relation.contradiction then
      return nil
    elseif relation.to == "c1" then
      entailment, contradiction =
        math.max(entailment, relation.entailment), math.max(contradiction, relation.contradiction)
    end
  end
  return (support.all_refutes(member.sno) and contradiction or entailment) / (entailment + contradiction)
end

---How likely it is that the evidence backs just one of the two.
---@param backing_a? number|false
---@param backing_b? number|false
---@return number?
function opposition.split(backing_a, backing_b)
  if not (backing_a and backing_b) then
    return nil
  end
  return backing_a * (1 - backing_b) + backing_b * (1 - backing_a)
end

---What pairs are ranked by. NLI often calls unrelated claims contradictory, hence the cosine.
---@param opposed number
---@param split? number Nil if they share no document.
---@param cosine number Of the hypotheses.
---@param entanglement? number
---@return number
function opposition.score(opposed, split, cosine, entanglement)
  local disputed = (1 - opposition.split_weight) * opposed + opposition.split_weight * (split or 0)
  return disputed * math.max(0, cosine) * (0.5 + 0.5 * (entanglement or 0))
end

---Whether people's labels put two SNOs' claims on opposite sides. Nil unless both are labelled on a shared document.
---@param a claims.Member
---@param b claims.Member
---@param labelled table<string, claims.Claim> By id.
---@return boolean?
function opposition.by_labels(a, b, labelled)
  local first, second, opposed = labelled[tostring(a.row.claim_id)], labelled[tostring(b.row.claim_id)], nil
  for _, document in ipairs(first and second and first ~= second and opposition.shared_evidence(a, b) or {}) do
    local mine, theirs = (first.gold or {})[document.doc_id], (second.gold or {})[document.doc_id]
    if mine and theirs then
      opposed = opposed or mine.label ~= theirs.label
    end
  end
  return opposed
end

return opposition
