---Flags an SNO whose hypothesis, c1, follows from neither its evidence nor the cited documents. The severity is LOW,
---because natural language inference (NLI) says the same of much evidence that people chose.

local reading = require("claims.antagonist.reading")
local support = require("claims.support")

---@type claims.Rule
return function(row, sno, documents, tools)
  local stances = support.all_refutes(sno) and {} or reading.on_claim("c1", "supports", sno, documents, tools)
  local best = reading.strongest(stances, "entailment")
  if not row.completion and row.validation.entailment_score then
    best = { entailment = row.validation.entailment_score, quotes = {} }
  end
  return best
    and {
      issue_type = "WEAK_ENTAILMENT",
      severity = "LOW",
      score = 1 - best.entailment,
      details = {
        message = ("nothing that it cites entails c1 (at best %.3f)"):format(best.entailment),
        entailment_score = best.entailment,
        quotes = best.quotes,
      },
    }
end
