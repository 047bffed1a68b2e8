---The SNO holds c1 up, and its evidence and the documents that it cites lean against it.

local reading = require("claims.antagonist.reading")
local support = require("claims.support")

---From this P(contradiction) of any one passage, the issue is HIGH.
local PLAIN = 0.9

---@type claims.Rule
return function(_, sno, documents, tools)
  local stances = support.all_refutes(sno) and {} or reading.on_claim("c1", "supports", sno, documents, tools)
  local against, lean = reading.strongest(stances, "contradiction"), reading.lean(stances)
  return against
    and {
      issue_type = "POLARITY_CONTRADICTION",
      severity = against.contradiction >= PLAIN and "HIGH" or "MEDIUM",
      score = lean,
      details = {
        message = ("what it cites leans against c1 (%.2f; contradiction up to %.2f)"):format(
          lean,
          against.contradiction
        ),
        quotes = against.quotes,
      },
    }
end
