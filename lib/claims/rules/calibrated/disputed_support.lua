---Flags an SNO in which a claim contradicts one that it is said to support.

local json = require("warrant.json")
local reading = require("claims.antagonist.reading")

---@type claims.Rule
return function(_, sno, _, tools)
  local stances = reading.of_relations(sno, "supports", tools)
  if reading.lacks_contradiction(stances) then
    return json.null
  end
  local worst = reading.strongest(stances, "contradiction")
  if not worst then
    return nil
  end
  local form = "%s is said to support %s, and contradicts it (%.2f)"
  return {
    issue_type = "POLARITY_CONFLICT",
    severity = "MEDIUM",
    score = worst.contradiction,
    details = {
      message = form:format(worst.from, worst.to, worst.contradiction),
      quotes = { worst.quotes[1], worst.to ~= "c1" and reading.quote(reading.by_id(sno.claims)[worst.to]) or nil },
    },
  }
end
