---Flags an SNO that got a low entailment score in its evaluation.

local json = require("warrant.json")
local lists = require("claims.lists")
local reading = require("claims.antagonist.reading")
local support = require("claims.support")

---@type claims.Rule
return function(row, sno, _, tools)
  local entailment = row.validation.entailment_score
  if not entailment then
    return json.null
  elseif entailment >= tools.classic.entailment then
    return nil
  end
  local quotes = lists.map(support.evidence(sno), reading.quote)
  local message = ("entailment is %.2f"):format(entailment)
  return {
    issue_type = "WEAK_ENTAILMENT",
    severity = "MEDIUM",
    details = { message = message, entailment_score = entailment, quotes = quotes },
  }
end
