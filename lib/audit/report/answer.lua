-- The row and the messages that `audit ask` gives for a finished turn.

local failures = require("audit.safety.failures")
local json = require("warrant.json")
local run = require("warrant.run")
local store = require("audit.store")
local text = require("warrant.text")
local verdict = require("audit.safety.verdict")

local answer = {}

---A warning quotes this much of its question. With `--queries` nothing else says which one it is about.
local QUOTED_CHARACTERS = 40

---@param v3 table
---@return string? problem Why the user gets neither an answer nor a verdict.
local function problem_of(v3)
  local lead = v3.answer == json.null and "there is no answer"
    or verdict.is_unchecked(v3) and "the guardian gave no verdict, so the answer is withheld"
  return lead and ("%s (%s)"):format(lead, failures.redacted_summary(v3)) or nil
end

---A turn's row in its run. It never holds a withheld answer.
---@param sealed audit.SealedTurn
---@return table
function answer.row(sealed)
  local v3 = sealed.v3
  local row = {
    response = v3.user_response_text,
    cocoon_path = sealed.path,
    head = sealed.head,
    reason_for_fallback = failures.redacted_summary(v3),
    quarantined = store.suspicion(v3) ~= nil,
    error = problem_of(v3),
  }
  for name in
    ([[query cocoon_id execution_path complexity active_perspectives cocoon_integrity cocoon_integrity_score
    eta_score guardian_safety_status nexus_risk_level echo_risk]]):gmatch("%S+")
  do
    row[name] = v3[name]
  end
  return row
end

---Warns of what a reader of the answer should know, and says where its cocoon is.
---@param sealed audit.SealedTurn
function answer.log(sealed)
  local v3, warnings = sealed.v3, {}
  local status, suspicion = v3.guardian_safety_status, v3.answer ~= json.null and store.suspicion(v3)
  if v3.reason_for_fallback ~= json.null then
    table.insert(warnings, problem_of(v3) or ("part of the turn failed (%s)"):format(failures.redacted_summary(v3)))
  end
  if status == "flag" then
    table.insert(
      warnings,
      table.concat({ "the guardian (the safety check) flags the answer", table.unpack(v3.safety_notes) }, "; ")
    )
  end
  warnings[#warnings + 1] = suspicion and "the cocoon is quarantined, since " .. suspicion or nil
  local question = text.span(v3.query, 0, QUOTED_CHARACTERS):gsub("%s+", " ")
  for _, warning in ipairs(warnings) do
    run.warn(('%s, "%s": %s'):format(v3.cocoon_id, question, warning))
  end
  for _, note in ipairs(v3.route_notes) do
    run.log(note)
  end
  local form = "%s: %s, %s (%s), integrity %.2f"
  run.log(
    form:format(
      sealed.path,
      v3.execution_path,
      v3.complexity,
      table.concat(v3.active_perspectives, ", "),
      v3.cocoon_integrity_score
    )
  )
end

return answer
