---The SNO holds c1 up, and a document that it cites contradicts it.

local reading = require("claims.antagonist.reading")
local support = require("claims.support")

---@type claims.Rule
return function(_, sno, documents, tools)
  local stances = support.all_refutes(sno) and {} or reading.of_documents(sno, documents, tools)
  local against = reading.strongest(stances, "contradiction")
  return against
    and {
      issue_type = "POLARITY_CONTRADICTION",
      severity = "HIGH",
      score = against.contradiction,
      details = {
        message = ("a document that it cites contradicts c1 (%.2f)"):format(against.contradiction),
        quotes = against.quotes,
      },
    }
end
