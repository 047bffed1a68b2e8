-- The checks that every synthesis must pass, whatever the critics say. Each returns its objection, or nil.
-- The thresholds are on calibrated probabilities.

local entailment = require("claims.sno.entailment")
local lists = require("claims.lists")
local quoting = require("claims.quoting")
local support = require("claims.support")
local text = require("warrant.text")
local words = require("claims.words")

---The least grounding of a claim that stands for shared evidence, and the least P(it entails a shared passage).
local KEPT = 0.5
---The least probability that all the evidence together supports c1.
local SUPPORTED = 0.75
---c1 is a parent reworded if each entails the other with this probability.
local SAME_MEANING = 0.7
---Or if it entails the parent, and their cosine is this.
local SAME_WORDING = 0.95
---Many statements contradict one. Its negation also has this cosine to it.
local SAME_STATEMENT = 0.8
---With this many words of its evidence that neither parent has, c1 adds a condition, which a judge may overlook.
local NEW_WORDS = 2
---The least cosine of c1 and the nearer parent.
local SAME_SUBJECT = 0.4
---A word of fewer letters, such as "and" or "but", adds no content.
local SHORTEST_WORD = 4

---Words that say that something is known, and not what.
local FILLER = " according both claim claims clearly data does document evidence fact finding findings found indeed "
  .. "indicate indicates overall really research result results show shown shows some study suggest suggests that "
  .. "there this true "

---@class claims.GateInput
---@field completion string
---@field sno warrant.Sno
---@field hypothesis string
---@field citations claims.GateResult
---@field task claims.SynthesisTask
---@field tools claims.Tools

---Ids that follow "Document" anywhere, as in "Documents 7 and 9", and that no given document has.
---@param attempt claims.GateInput
---@return string[]
local function unknown_ids_in_text(attempt)
  local known, unknown = {}, {}
  for _, document in ipairs(attempt.task.documents) do
    table.insert(known, ("%s %s %s"):format(document.id, document.title, table.concat(document.sentences, " ")))
  end
  local own_words = " " .. text.fold(table.concat(known, " ")) .. " "
  local lower = text.lower(attempt.completion)
  for word, rest in lower:gmatch("%f[%a](doc%a*)()") do
    local names_one = ({ doc = true, docs = true, document = true, documents = true })[word]
    for id in (names_one and lower:match("^[^\n)]*", rest) or ""):gmatch("[^%s,;:#]+") do
      if not id:find("%d") and id ~= "and" and id ~= "id" then
        break
      end
      unknown[#unknown + 1] = id:find("%d") and not own_words:find(" " .. text.fold(id) .. " ", 1, true) and id or nil
    end
  end
  return unknown
end

---@param attempt claims.GateInput
---@return string?
local function citation(attempt)
  local found, given = attempt.citations, table.concat(attempt.task.ids, ", ")
  local unknown = found.fabricated_ids[1] and found.fabricated_ids or unknown_ids_in_text(attempt)
  if unknown[1] then
    return ("document %s was not given; cite only %s"):format(table.concat(unknown, ", "), given)
  end
  return not found.cited_ids[1] and ("no CLAIM cites a document, as in (Document %s)"):format(attempt.task.ids[1])
    or nil
end

---@param attempt claims.GateInput
---@return string?
local function unsupported_evidence(attempt)
  local first = attempt.citations.unsupported[1]
  return first and first.message .. "; quote whole sentences word for word, each with its document"
end

---The claims that cite this document, say what it says, and lead to c1. They are checked here, so that the gate
---holds whichever critics there are.
---@param attempt claims.GateInput
---@param id string
---@return string[]
local function grounded_in(attempt, id)
  local tools, is_related, reached, texts = attempt.tools, {}, { "c1" }, {}
  for _, target in ipairs(reached) do
    for _, relation in ipairs(attempt.sno.relations) do
      if relation.to == target and not is_related[relation.from] then
        reached[#reached + 1], is_related[relation.from] = relation.from, true
      end
    end
  end
  local case =
    { sno = attempt.sno, corpus = { by_id = attempt.task.by_id }, nli = tools.nli, embedder = tools.embedder }
  local pieces = support.evidence(attempt.sno)
  for position, grounded in ipairs(support.grounding(case)) do
    local counts = grounded.document == id and is_related[grounded.id] and (grounded.score or 0) >= KEPT
    texts[#texts + 1] = counts and pieces[position].text or nil
  end
  return texts
end

---@param texts string[]
---@param passages string[]
---@param nli warrant.Nli
---@return boolean
local function keeps_a_passage(texts, passages, nli)
  for _, own in ipairs(texts) do
    for _, passage in ipairs(passages) do
      if text.fold(own):find(text.fold(passage), 1, true) then
        return true
      end
    end
  end
  for _, passage in ipairs(passages) do
    if assert(entailment.by_texts(passage, texts, nli)).entailment >= KEPT then
      return true
    end
  end
  return false
end

---Each shared document must be quoted, with one of the passages that are to be kept.
---@param attempt claims.GateInput
---@return string?
local function shared_evidence(attempt)
  for _, shared in ipairs(attempt.task.shared) do
    local texts, passage = grounded_in(attempt, shared.doc_id), shared.passages[1]
    if #texts == 0 or passage and not keeps_a_passage(texts, shared.passages, attempt.tools.nli) then
      local form = "the shared evidence is dropped; quote it, with a RELATION to c1: (Document %s): %s"
      return form:format(shared.doc_id, passage or "any sentence")
    end
  end
end

---@param hypothesis string
---@param parents claims.Member[]
---@return boolean
local function has_a_new_word(hypothesis, parents)
  local known = FILLER .. text.fold(parents[1].text .. " " .. parents[2].text) .. " "
  for word in text.fold(hypothesis):gmatch("%S+") do
    if not known:find(" " .. word .. " ", 1, true) and (#word >= SHORTEST_WORD or word:find("%d")) then
      return true
    end
  end
  return false
end

---@param attempt claims.GateInput
---@param parent claims.Member
---@return number
local function cosine_to(attempt, parent)
  return attempt.tools.embedder:embed(attempt.hypothesis):cosine(attempt.tools.embedder:embed(parent.text)) or 0
end

---@param attempt claims.GateInput
---@return boolean
local function adds_from_evidence(attempt)
  local known, count = words.of(attempt.task.parents[1].text .. " " .. attempt.task.parents[2].text), 0
  local quoted = words.of(table.concat(lists.pluck(support.evidence(attempt.sno), "text"), " "))
  for word in pairs(words.of(attempt.hypothesis)) do
    count = count + (quoted[word] and not known[word] and 1 or 0)
  end
  return count >= NEW_WORDS
end

---A parent that refutes its own c1 says the opposite of it.
---@param attempt claims.GateInput
---@param parent claims.Member
---@return boolean
local function says_the_same(attempt, parent)
  local hypothesis, nli = attempt.hypothesis, attempt.tools.nli
  local agreement = support.all_refutes(parent.sno) and "contradiction" or "entailment"
  local least_cosine = agreement == "entailment" and 0 or SAME_STATEMENT
  local cosine = cosine_to(attempt, parent)
  return text.fold(hypothesis) == text.fold(parent.text)
    or cosine >= least_cosine
      and (cosine >= SAME_WORDING or not adds_from_evidence(attempt))
      and (nli:score(hypothesis, parent.text)[agreement] or 0) >= SAME_MEANING
      and (cosine >= SAME_WORDING or (nli:score(parent.text, hypothesis)[agreement] or 0) >= SAME_MEANING)
end

---@param attempt claims.GateInput
---@return string?
local function repeats_a_parent(attempt)
  local advice = "; say something that neither claim says"
  for position, parent in ipairs(attempt.task.parents) do
    if says_the_same(attempt, parent) then
      return ("c1 repeats claim %s%s"):format(position == 1 and "A" or "B", advice)
    end
  end
  return not has_a_new_word(attempt.hypothesis, attempt.task.parents)
      and "c1 has only the words of the two claims" .. advice
    or nil
end

---@param attempt claims.GateInput
---@return string?
local function changes_the_subject(attempt)
  local nearer = math.max(cosine_to(attempt, attempt.task.parents[1]), cosine_to(attempt, attempt.task.parents[2]))
  return nearer < SAME_SUBJECT and "c1 is not about what the two claims dispute" or nil
end

---A copied sentence is perfectly grounded, and no hypothesis.
---@param attempt claims.GateInput
---@return string?
local function copies_evidence(attempt)
  local document = quoting.copied_from(attempt.hypothesis, attempt.task.documents)
  return document and ("c1 is copied from document %s; put the conclusion in your own words"):format(document.id)
end

---@param attempt claims.GateInput
---@return string?
local function denies_itself(attempt)
  return support.all_refutes(attempt.sno) and "all the evidence refutes c1; write a hypothesis that it supports" or nil
end

---A condition or a cause that c1 makes up may follow well enough from one quote to pass the critics.
---@param attempt claims.GateInput
---@return string?
local function goes_beyond_evidence(attempt)
  local case =
    { sno = attempt.sno, corpus = { by_id = attempt.task.by_id }, nli = attempt.tools.nli, with_titles = true }
  local scores = not support.all_refutes(attempt.sno) and support.of_hypothesis(case) or nil
  return scores
      and scores.entailment < SUPPORTED
      and ("c1 says more than its evidence shows (%.2f); leave out what no quote states"):format(scores.entailment)
    or nil
end

---@type { name: string, check: fun(attempt: claims.GateInput): string? }[]
return {
  { name = "citation", check = citation },
  { name = "shared_evidence", check = shared_evidence },
  { name = "evidence", check = unsupported_evidence },
  { name = "repeats_parent", check = repeats_a_parent },
  { name = "changes_subject", check = changes_the_subject },
  { name = "copies_evidence", check = copies_evidence },
  { name = "denies_itself", check = denies_itself },
  { name = "beyond_evidence", check = goes_beyond_evidence },
}
