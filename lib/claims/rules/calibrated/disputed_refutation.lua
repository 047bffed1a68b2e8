---Flags an SNO that calls a claim refuted, although its evidence and the cited documents hardly contradict that claim.

local json = require("warrant.json")
local reading = require("claims.antagonist.reading")

---@type claims.Rule
return function(_, sno, documents, tools)
  local stances = reading.of_relations(sno, "refutes", tools)
  if reading.lacks_contradiction(stances) then
    return json.null
  end
  local weakest, least, seen = nil, math.huge, {}
  for _, relation in ipairs(stances) do
    local lean = not seen[relation.to] and reading.lean(reading.on_claim(relation.to, "refutes", sno, documents, tools))
    if lean and lean < least then
      weakest, least = relation, lean
    end
    seen[relation.to] = true
  end
  if not weakest then
    return nil
  end
  local target = weakest.to ~= "c1" and reading.quote(reading.by_id(sno.claims)[weakest.to]) or nil
  local form = "%s is said to refute %s, and what is cited hardly leans against it (%.2f)"
  return {
    issue_type = "POLARITY_CONFLICT",
    severity = "MEDIUM",
    score = 1 - least,
    details = {
      message = form:format(weakest.from, weakest.to, least),
      shown = ("%s is said to refute %s, but the cited evidence hardly contradicts it"):format(
        weakest.from,
        weakest.to
      ),
      quotes = { weakest.quotes[1], target },
    },
  }
end
