-- What people's labels say of a claim: the labels themselves, their documents and their evidence.

local sno_text = require("claims.sno.sno_text")

local gold_labels = {}

---The labels that people gave a claim's documents.
---@param claim claims.Claim
---@return table<string, true>
function gold_labels.of(claim)
  local found = {}
  for _, gold in pairs(claim.gold or {}) do
    found[gold.label] = true
  end
  return found
end

---One label for the claim as a whole. Nil if its documents disagree.
---@param claim claims.Claim
---@return claims.Label?
function gold_labels.overall(claim)
  local found = gold_labels.of(claim)
  if not found.SUPPORT then
    return found.CONTRADICT and "contradicted" or "not_enough_info"
  end
  return not found.CONTRADICT and "supported" or nil
end

---@param claim claims.Claim
---@return string[]
function gold_labels.document_ids(claim)
  local ids = {}
  for id in pairs(claim.gold or {}) do
    table.insert(ids, id)
  end
  table.sort(ids)
  return ids
end

---@class claims.Evidence
---@field document string
---@field text string
---@field label "supports"|"refutes"

---Each distinct rationale that people marked, as a piece of evidence.
---@param claim claims.Claim
---@param corpus claims.Corpus
---@return claims.Evidence[]
function gold_labels.evidence(claim, corpus)
  local pieces, seen = {}, {}
  for _, id in ipairs(gold_labels.document_ids(claim)) do
    local gold, document = claim.gold[id], corpus.by_id[id]
    for _, rationale in ipairs(gold.rationales) do
      local sentences = {}
      for position, index in ipairs(rationale) do
        sentences[position] = document and document.sentences[index + 1]
        if (sentences[position] or "") == "" then
          error(("%s: document %s has no sentence %d"):format(claim.place, id, index), 0)
        end
      end
      local content = sno_text.one_line(table.concat(sentences, " "))
      if content ~= "" and not seen[id .. "\n" .. content] then
        seen[id .. "\n" .. content] = true
        local label = gold.label == "SUPPORT" and "supports" or "refutes"
        table.insert(pieces, { document = id, text = content, label = label })
      end
    end
  end
  return pieces
end

return gold_labels
