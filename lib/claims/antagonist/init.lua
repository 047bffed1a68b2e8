-- Runs a set of rules on an evaluated SNO, and returns the issues that they find.

local fs = require("warrant.fs")
local json = require("warrant.json")
local lists = require("claims.lists")
local run = require("warrant.run")
local task = require("warrant.task")
local validate = require("warrant.validate")

local antagonist = {}

local RANKS = { LOW = 1, MEDIUM = 2, HIGH = 3 }

---The rules of `lib/claims/rules/` and of the set's folder in it. Of two with one name, the first wins.
---@param set "calibrated"|"classic"
---@return { name: string, check: claims.Rule }[]
function antagonist.rules(set)
  local rules, is_taken = {}, {}
  for _, parent in ipairs({ "claims.rules", "claims.rules." .. set }) do
    for _, name in ipairs(fs.modules(parent)) do
      local check = require(parent .. "." .. name)
      if type(check) ~= "function" then
        run.stop(("lib/%s/%s.lua must return a function(row, sno, documents)"):format(parent:gsub("%.", "/"), name))
      end
      rules[#rules + 1], is_taken[name] = not is_taken[name] and { name = name, check = check } or nil, true
    end
  end
  return rules
end

---A copy in which what was not measured is nil, since `json.null` would count as true.
---@param value any
---@return any
local function without_nulls(value)
  if type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, inner in pairs(value) do
    if inner ~= json.null then
      copy[key] = without_nulls(inner)
    end
  end
  return copy
end

---Whether a value can be a score or a threshold.
---@param value any
---@return boolean
function antagonist.is_finite(value)
  return type(value) == "number" and math.abs(value) < math.huge
end

---@param issue any What a rule returned.
---@param rule string
---@return claims.Issue
local function with_defaults(issue, rule)
  local is_one = type(issue) == "table" and next(issue) ~= nil and issue[1] == nil
  local severity = is_one and tostring(issue.severity or "MEDIUM"):upper()
  if not RANKS[severity] or not antagonist.is_finite(issue.score or 0) then
    local form = "the rule %s must return nil or one { issue_type, severity = LOW|MEDIUM|HIGH, details, score? }"
    run.stop(form:format(rule))
  end
  issue.issue_type, issue.details = tostring(issue.issue_type or rule:upper()), issue.details or json.object()
  issue.severity, issue.rule = severity, rule
  return issue
end

---The documents that the model was given. A row that does not name them gets those that it cites.
---@param row table
---@param sno warrant.Sno
---@param corpus? claims.Corpus
---@return claims.Document[]
local function documents_of(row, sno, corpus)
  return lists.map(row.doc_ids or validate.citations(sno, {}).cited_ids, function(id)
    return corpus and corpus.by_id[tostring(id)]
  end)
end

---All that the rules return, before any threshold.
---@param evaluated table A row of `claims eval`.
---@param rules { name: string, check: claims.Rule }[]
---@param tools claims.Tools
---@return claims.Issue[] findings, table<string, true> unmeasured The rules whose input was not measured.
function antagonist.findings(evaluated, rules, tools)
  local row, findings, unmeasured = without_nulls(evaluated), {}, json.object()
  row.validation, row.chirality = row.validation or {}, row.chirality or {}
  local sno = validate.sno(row.completion or "")
  local documents = documents_of(row, sno, tools.corpus)
  for _, rule in ipairs(rules) do
    local problem, issue = task.attempt(function()
      return rule.check(row, sno, documents, tools)
    end)
    if problem then
      error(("the rule %s: %s"):format(rule.name, problem), 0)
    elseif issue == json.null then
      unmeasured[rule.name] = true
    elseif issue then
      table.insert(findings, with_defaults(issue, rule.name))
    end
  end
  return findings, unmeasured
end

---@param finding claims.Issue
---@param thresholds table<string, number> By rule.
---@return boolean
function antagonist.exceeds_threshold(finding, thresholds)
  return not (finding.score and thresholds[finding.rule]) or finding.score > thresholds[finding.rule]
end

---The findings that count, worst first.
---@param findings claims.Issue[]
---@param thresholds table<string, number>
---@return claims.Issue[]
function antagonist.issues(findings, thresholds)
  local issues = {}
  for _, severity in ipairs({ "HIGH", "MEDIUM", "LOW" }) do
    for _, finding in ipairs(findings) do
      if finding.severity == severity and antagonist.exceeds_threshold(finding, thresholds) then
        table.insert(issues, finding)
      end
    end
  end
  return issues
end

---@param severity any
---@return boolean
function antagonist.needs_action(severity)
  return (RANKS[severity] or 0) >= RANKS.MEDIUM
end

return antagonist
