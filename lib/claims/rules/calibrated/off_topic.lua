---Flags an SNO if no sentence of the cited documents is about its hypothesis, c1. It uses embeddings, because natural
---language inference (NLI) calls both unrelated and difficult evidence neutral.

local reading = require("claims.antagonist.reading")

---A document that supports c1 with this probability is about it, whatever words it uses.
local SUPPORTED = 0.75

---@type claims.Rule
return function(_, sno, documents, tools)
  local stances = reading.of_documents(sno, documents, tools)
  local nearest, best = reading.strongest(stances, "similarity"), reading.strongest(stances, "entailment")
  if best and best.entailment >= SUPPORTED then
    return nil
  end
  return nearest
    and {
      issue_type = "WEAK_ENTAILMENT",
      severity = "MEDIUM",
      score = 1 - nearest.similarity,
      details = {
        message = ("nothing that it cites is about c1 (cosine %.2f at best)"):format(nearest.similarity),
        quotes = { nearest.quotes[1] },
      },
    }
end
