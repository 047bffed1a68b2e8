---What no synthesis may do, whatever the critics make of it. Each gate gives its objection, or nil.

local quoting = require("claims.quoting")
local support = require("claims.support")
local text = require("warrant.text")
local validate = require("warrant.validate")

---The least grounding of a claim that stands for shared evidence, and the least P(it entails a shared passage).
local KEPT = 0.5
---c1 is a parent reworded if each entails the other with this probability.
local SAME_MEANING = 0.7
---A word of fewer letters, such as "and" or "but", adds no content.
local SHORTEST_WORD = 4
---In words. A shorter phrase may be in a document by chance.
local SHORTEST_COPY = 4

---@class claims.Draft
---@field sno warrant.Sno It has a hypothesis.
---@field trust claims.Trust
---@field task claims.Reconciliation
---@field tools claims.Tools

---@param draft claims.Draft
---@return string?
local function citation(draft)
  local found, given = validate.citations(draft.sno, draft.task.ids), table.concat(draft.task.ids, ", ")
  if found.fabricated_ids[1] then
    return ("document %s was not given; cite only %s"):format(table.concat(found.fabricated_ids, ", "), given)
  end
  return not found.valid and ("no CLAIM cites a document, as in (Document %s)"):format(draft.task.ids[1]) or nil
end

---The claims that cite this document, say what it says, and are tied to c1. They are checked here, so that the gate
---holds whichever critics there are.
---@param draft claims.Draft
---@param id string
---@return string[]
local function grounded_in(draft, id)
  local tools, is_related, texts = draft.tools, {}, {}
  for _, relation in ipairs(draft.sno.relations) do
    is_related[relation.from] = is_related[relation.from] or relation.from ~= relation.to
  end
  local case = { sno = draft.sno, corpus = { by_id = draft.task.by_id }, nli = tools.nli, embedder = tools.embedder }
  local pieces = support.evidence(draft.sno)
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
      local whole, part = text.fold(passage), text.fold(own)
      if part:find(whole, 1, true) or #part * 2 >= #whole and whole:find(part, 1, true) then
        return true
      end
    end
  end
  for _, passage in ipairs(passages) do
    if nli:score(table.concat(texts, " "), passage).entailment >= KEPT then
      return true
    end
  end
  return false
end

---Each shared document must be quoted, and where both parents quote the same sentences of it, one of those.
---@param draft claims.Draft
---@return string?
local function shared_evidence(draft)
  for _, shared in ipairs(draft.task.shared) do
    local texts, passage = grounded_in(draft, shared.doc_id), shared.passages[1]
    if #texts == 0 or passage and not keeps_a_passage(texts, shared.passages, draft.tools.nli) then
      local form = "the shared evidence is dropped; quote it, with a RELATION to c1: (Document %s): %s"
      return form:format(shared.doc_id, passage or "any sentence")
    end
  end
end

---@param hypothesis string
---@param parents claims.Member[]
---@return boolean
local function has_a_new_word(hypothesis, parents)
  local is_old = {}
  for word in text.fold(parents[1].text .. " " .. parents[2].text):gmatch("%S+") do
    is_old[word] = true
  end
  for word in text.fold(hypothesis):gmatch("%S+") do
    if not is_old[word] and (#word >= SHORTEST_WORD or word:find("%d")) then
      return true
    end
  end
  return false
end

---@param draft claims.Draft
---@return string?
local function repeats_a_parent(draft)
  local hypothesis, nli, advice = draft.sno.hypothesis, draft.tools.nli, "; say something that neither claim says"
  for position, parent in ipairs(draft.task.parents) do
    local is_same = text.fold(hypothesis) == text.fold(parent.text)
      or nli:score(parent.text, hypothesis).entailment >= SAME_MEANING
        and nli:score(hypothesis, parent.text).entailment >= SAME_MEANING
    if is_same then
      return ("c1 repeats claim %s%s"):format(position == 1 and "A" or "B", advice)
    end
  end
  return not has_a_new_word(hypothesis, draft.task.parents) and "c1 has only the words of the two claims" .. advice
    or nil
end

---A copied sentence is perfectly grounded, and no hypothesis.
---@param draft claims.Draft
---@return string?
local function copies_evidence(draft)
  local hypothesis = draft.sno.hypothesis
  for _, document in ipairs(#text.words(hypothesis) >= SHORTEST_COPY and draft.task.documents or {}) do
    if quoting.is_quoted(hypothesis, document) then
      return ("c1 is copied from document %s; put the conclusion in your own words"):format(document.id)
    end
  end
end

---@param draft claims.Draft
---@return string?
local function denies_itself(draft)
  return support.all_refutes(draft.sno) and "all the evidence refutes c1; write a hypothesis that it supports" or nil
end

---@type { name: string, check: fun(draft: claims.Draft): string? }[]
return {
  { name = "citation", check = citation },
  { name = "shared_evidence", check = shared_evidence },
  { name = "repeats_parent", check = repeats_a_parent },
  { name = "copies_evidence", check = copies_evidence },
  { name = "denies_itself", check = denies_itself },
}
