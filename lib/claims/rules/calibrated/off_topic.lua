---Flags an SNO if no sentence of the cited documents is about its hypothesis, c1. It uses embeddings, because natural
---language inference (NLI) calls both unrelated and difficult evidence neutral.

local reading = require("claims.antagonist.reading")

---@type claims.Rule
return function(_, sno, documents, tools)
  local nearest = reading.strongest(reading.of_documents(sno, documents, tools), "similarity")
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
