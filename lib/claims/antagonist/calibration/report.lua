-- The tables that `claims calibrate` prints: how often single rules, and sets of them, flag sound and faulty SNOs.

local antagonist = require("claims.antagonist")
local chirality = require("claims.eval.chirality")
local figures = require("warrant.figures")
local fit = require("claims.antagonist.calibration.fit")
local json = require("warrant.json")
local lists = require("claims.lists")
local measures = require("claims.antagonist.calibration.measures")
local run = require("warrant.run")
local test_snos = require("claims.antagonist.calibration.test_snos")
local text = require("warrant.text")

local report = {}

---A line for each measure, and a column for each set of rules.
---@param rows table[]
---@return string
local function table_of_sets(rows)
  local lines = { { "MEDIUM and above", "n", table.unpack(lists.pluck(measures.columns, "name")) } }
  for _, measure in ipairs(measures.of_rules) do
    local line = { measure.name }
    for position, column in ipairs(measures.columns) do
      local estimate = measure.of(column):over(rows, { group = "group" })
      line[2], line[position + 2] = line[2] or estimate.n, figures.estimate(estimate)
    end
    table.insert(lines, line)
  end
  return text.columns(lines)
end

---@class claims.RuleFigures
---@field set string
---@field rule string
---@field precision number|lightuserdata Of all the SNOs on which it fires, the share that are faulty.
---@field recall number|lightuserdata Of all faulty SNOs.
---@field sound_rate number|lightuserdata
---@field recall_by_fault table<string, number|lightuserdata>

---How often one rule fires, at any severity, among the SNOs for which its input was measured. On an item
---that failed it counts as wrong.
---@param rows table[]
---@param set string
---@param rule string
---@param thresholds table<string, number>
---@return claims.RuleFigures
function report.rule_figures(rows, set, rule, thresholds)
  local all, fired = {}, {}
  for _, row in ipairs(rows) do
    local fires = row.error and not row.is_faulty and 1 or 0
    for _, finding in ipairs(row.findings and row.findings[set] or {}) do
      fires = finding.rule == rule and antagonist.exceeds_threshold(finding, thresholds) and 1 or fires
    end
    local is_counted = row.error or row.completion and not row.unmeasured[set][rule]
    for _, key in ipairs(is_counted and { row.kind, row.is_faulty } or {}) do
      all[key], fired[key] = (all[key] or 0) + 1, (fired[key] or 0) + fires
    end
  end
  ---@param part? integer
  ---@param whole? integer
  ---@return number|lightuserdata
  local function share(part, whole)
    return (whole or 0) > 0 and (part or 0) / whole or json.null
  end
  local by_fault = {}
  for _, fault in ipairs(test_snos.faults) do
    by_fault[fault] = share(fired[fault], all[fault])
  end
  return {
    set = set,
    rule = rule,
    precision = share(fired[true], all[true] and all[false] and fired[true] + fired[false]),
    recall = share(fired[true], all[true]),
    sound_rate = share(fired[false], all[false]),
    recall_by_fault = by_fault,
  }
end

---The faults' names stand on two lines, to keep the table narrow.
---@param rules claims.RuleFigures[]
---@return string
local function table_of_rules(rules)
  local lines = { { "", "", "", "", "" }, { "set", "rule", "precision", "recall", "sound" } }
  for position, fault in ipairs(test_snos.faults) do
    local first, rest = fault:match("^(.-)_(.+)")
    lines[1][position + 5], lines[2][position + 5] = first or "", rest or fault
  end
  local number = figures.number
  for _, rule in ipairs(rules) do
    local line = { rule.set, rule.rule, number(rule.precision), number(rule.recall), number(rule.sound_rate) }
    for _, fault in ipairs(test_snos.faults) do
      table.insert(line, number(rule.recall_by_fault[fault]))
    end
    table.insert(lines, line)
  end
  return text.columns(lines)
end

---@param rows table[]
---@param by_rule claims.RuleFigures[]
---@param facts { is_in_sample: boolean, is_for_another_model: boolean, has_chirality: boolean }
---@return string
function report.text(rows, by_rule, facts)
  local legend = {
    "calibrated: the thresholds in use"
      .. (facts.is_in_sample and ", which were fitted on these very claims" or "")
      .. (
        facts.is_for_another_model
          and (facts.is_in_sample and " but" or ", which were fitted") .. " for another NLI model"
        or ""
      ),
  }
  if not facts.has_chirality then
    table.insert(legend, ("classic: without chirality, which needs %d claims"):format(chirality.fewest_claims))
  end
  local refitted = measures.state.refitted
      and "fitted here, and measured by %d-fold cross-validation; unfitted rules are unchanged"
    or "not measured, since there are too few SNOs to fit in each of %d folds"
  table.insert(legend, "refitted: " .. refitted:format(fit.folds) .. "\n")
  return table.concat({
    "The share of SNOs on which each rule fires, at any severity:",
    table_of_rules(by_rule),
    table_of_sets(rows),
    table.concat(legend, "\n"),
    ("Trust ranks sound SNOs above faulty ones with AUC %s, and without novelty %s.\n"):format(
      figures.estimate(measures.metrics.trust_auc:over(rows, { group = "group" })),
      figures.estimate(measures.metrics.trust_auc_without_novelty:over(rows, { group = "group" }))
    ),
  }, "\n")
end

---A fault that never changes its SNO would otherwise show only as an n of 0.
---@param rows table[]
function report.warn_of_unused_faults(rows)
  local unused = lists.filter(lists.distinct(lists.pluck(rows, "kind")), function(kind)
    return not measures.state.kinds[kind]
  end)
  if #unused > 0 then
    run.warn("these faults changed no SNO, so they are not measured: " .. table.concat(unused, ", "))
  end
end

return report
