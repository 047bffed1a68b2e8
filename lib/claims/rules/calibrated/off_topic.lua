---No sentence of the cited documents is about c1. NLI cannot tell this from evidence that it only fails to follow.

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
