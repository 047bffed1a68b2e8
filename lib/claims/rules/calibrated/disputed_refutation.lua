---A claim is said to be refuted, and neither its evidence nor the cited documents contradict it.

local reading = require("claims.antagonist.reading")

---@type claims.Rule
return function(_, sno, documents, tools)
  local weakest, least, seen = nil, math.huge, {}
  for _, relation in ipairs(reading.of_relations(sno, "refutes", tools)) do
    local stances = seen[relation.to] and {} or reading.on_claim(relation.to, "refutes", sno, documents, tools)
    local against = reading.strongest(stances, "contradiction")
    if against and against.contradiction < least then
      weakest, least = relation, against.contradiction
    end
    seen[relation.to] = true
  end
  if not weakest then
    return nil
  end
  local message = ("%s is said to refute %s, and does not contradict it (%.2f)"):format(weakest.from, weakest.to, least)
  return {
    issue_type = "POLARITY_CONFLICT",
    severity = "MEDIUM",
    score = 1 - least,
    details = {
      message = message,
      quotes = { weakest.quotes[1], weakest.to ~= "c1" and reading.quote(reading.claims(sno)[weakest.to]) or nil },
    },
  }
end
