---Flags an SNO that asserts its hypothesis, c1, although its evidence and the cited documents lean towards
---contradicting it.

local json = require("warrant.json")
local reading = require("claims.antagonist.reading")
local support = require("claims.support")

---The issue is HIGH if any one passage contradicts c1 with at least this probability.
local HIGH_FROM = 0.9

---@type claims.Rule
return function(_, sno, documents, tools)
  local stances = support.all_refutes(sno) and {} or reading.on_claim("c1", "supports", sno, documents, tools)
  if reading.lacks_contradiction(stances) then
    return json.null
  end
  local against, lean = reading.strongest(stances, "contradiction"), reading.lean(stances)
  -- `claims synthesize` shows `message` to a model, so its wording is part of cache keys.
  local form = "what it cites leans against c1 (%.2f; contradiction up to %.2f)"
  local shown = (lean or 0) > 0.5
      and "the cited evidence contradicts the hypothesis more than it supports it (score %.2f)"
    or "the cited evidence may well contradict the hypothesis (score %.2f)"
  return against
    and {
      issue_type = "POLARITY_CONTRADICTION",
      severity = against.contradiction >= HIGH_FROM and "HIGH" or "MEDIUM",
      score = lean,
      details = {
        message = form:format(lean, against.contradiction),
        shown = shown:format(lean),
        quotes = against.quotes,
      },
    }
end
