---Flags an SNO whose hypothesis, c1, is contradicted by a document that it does not cite.

local json = require("warrant.json")
local lists = require("claims.lists")
local reading = require("claims.antagonist.reading")
local retrieval = require("claims.retrieval")
local support = require("claims.support")
local validate = require("warrant.validate")

local RETRIEVED = 3

---@type claims.Rule
return function(_, sno, _, tools)
  if not (tools.find and sno.hypothesis) or support.all_refutes(sno) then
    return nil
  end
  local is_cited = lists.set(validate.citations(sno, {}).cited_ids)
  local others = lists.filter(retrieval.close_to_best(tools.find, sno.hypothesis, RETRIEVED), function(document)
    return not is_cited[document.id]
  end)
  local stances = reading.stances(sno.hypothesis, others, tools)
  if reading.lacks_contradiction(stances) then
    return json.null
  end
  local against = reading.strongest(stances, "contradiction")
  return against
    and {
      issue_type = "COUNTER_EVIDENCE",
      severity = "LOW",
      score = against.contradiction,
      details = {
        message = ("a document that it does not cite contradicts c1 (%.2f)"):format(against.contradiction),
        quotes = against.quotes,
      },
    }
end
