---Flags an SNO with a sentence of evidence that is neither quoted from the cited document nor entailed by it.

local reading = require("claims.antagonist.reading")
local support = require("claims.support")

---Below this probability of entailment the issue is HIGH. Above it, the sentence may be a loose paraphrase.
local HIGH_BELOW = 0.1

---@type claims.Rule
return function(_, sno, documents, tools)
  local case = { sno = sno, corpus = { by_id = reading.by_id(documents) }, nli = tools.nli, embedder = tools.embedder }
  local weakest, least, how = nil, math.huge, nil
  for _, piece in ipairs(support.grounding(case)) do
    for _, sentence in ipairs(piece.sentences) do
      if not sentence.quoted and sentence.score < least then
        weakest, least, how = piece, sentence.score, sentence.distortion
      end
    end
  end
  return weakest
    and {
      issue_type = "EVIDENCE_NOT_IN_DOCUMENT",
      severity = least < HIGH_BELOW and "HIGH" or "MEDIUM",
      score = 1 - least,
      details = {
        message = ("document %s does not say this (%s)"):format(
          weakest.document,
          how and "it " .. how or ("entailment %.2f"):format(least)
        ),
        quotes = { reading.quote(reading.by_id(sno.claims)[weakest.id]) },
      },
    }
end
