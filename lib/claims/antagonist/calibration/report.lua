---The figures of `claims calibrate`: how often sets of rules, and single rules, flag sound and faulty SNOs.

local antagonist = require("claims.antagonist")
local figures = require("warrant.figures")
local json = require("warrant.json")
local metrics = require("warrant.metrics")
local test_snos = require("claims.antagonist.calibration.test_snos")
local text = require("warrant.text")

local report = {}

---@class claims.Judge
---@field name string
---@field prefix string Of its metrics' names.
---@field judge fun(row: table): boolean? Whether a row has a flag of MEDIUM or above.
---@field is_ready? fun(): boolean Whether it can judge this run at all.

---@class claims.Measure
---@field name string
---@field of fun(judge: claims.Judge, kinds: table<string, true>): warrant.Metric `kinds` has those that the rows have.

---A fault that does not apply to a claim leaves a row with no SNO. An item that failed may have had one.
---@param row table
---@return boolean
function report.has_twin(row)
  return row.error ~= nil or row.completion ~= nil
end

---@param judge claims.Judge
---@param is_counted fun(row: table): boolean?
---@return fun(row: table): boolean
local function among(judge, is_counted)
  return function(row)
    return (not judge.is_ready or judge.is_ready()) and is_counted(row) and report.has_twin(row) or false
  end
end

---@param name string
---@param kind? string
---@param better "higher"|"lower"
---@return claims.Measure
local function flag_rate(name, kind, better)
  ---@param row table
  ---@return boolean
  local function is_counted(row)
    return row.kind == kind or not kind and not row.is_faulty
  end
  return {
    name = name,
    of = function(judge)
      return metrics.mean(judge.judge, { better = better, where = among(judge, is_counted) })
    end,
  }
end

---A fault's precision is against the sound SNOs of supported claims, which is what each fault passes for.
---With either side absent it could only be 0 or 1, so it is null.
---@param fault string
---@return claims.Measure
local function precision(fault)
  return {
    name = fault .. "_precision",
    of = function(judge, kinds)
      ---@param row table
      ---@return boolean
      local function is_counted(row)
        return kinds[fault]
          and kinds[test_snos.sound.SUPPORT]
          and (row.kind == fault or row.kind == test_snos.sound.SUPPORT)
      end
      return metrics.precision(judge.judge, "is_faulty", { where = among(judge, is_counted) })
    end,
  }
end

---@type claims.Measure[]
report.measures = {
  flag_rate("sound_flag_rate", nil, "lower"),
  flag_rate("sound_support_flag_rate", test_snos.sound.SUPPORT, "lower"),
  flag_rate("sound_refutation_flag_rate", test_snos.sound.CONTRADICT, "lower"),
}
for _, fault in ipairs(test_snos.faults) do
  table.insert(report.measures, flag_rate(fault .. "_recall", fault, "higher"))
  table.insert(report.measures, precision(fault))
end

---Each measure under each judge.
---@param rows table[]
---@param judges claims.Judge[]
---@param kinds table<string, true> Those that the rows have.
---@return string
function report.of_sets(rows, judges, kinds)
  local lines = { { "MEDIUM and above", "n" } }
  for position, entry in ipairs(judges) do
    lines[1][position + 2] = entry.name
  end
  for _, measure in ipairs(report.measures) do
    local line = { measure.name }
    for position, entry in ipairs(judges) do
      local estimate = measure.of(entry, kinds):over(rows, { group = "group" })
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
      fires = finding.rule == rule and antagonist.counts(finding, thresholds) and 1 or fires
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
function report.of_rules(rules)
  local lines = { { "", "", "", "", "" }, { "set", "rule", "precision", "recall", "sound" } }
  for position, fault in ipairs(test_snos.faults) do
    local first, rest = fault:match("^(.-)_(.+)")
    lines[1][position + 5], lines[2][position + 5] = first or "", rest or fault
  end
  for _, rule in ipairs(rules) do
    local line = { rule.set, rule.rule }
    for _, value in ipairs({ rule.precision, rule.recall, rule.sound_rate }) do
      table.insert(line, figures.number(value))
    end
    for _, fault in ipairs(test_snos.faults) do
      table.insert(line, figures.number(rule.recall_by_fault[fault]))
    end
    table.insert(lines, line)
  end
  return text.columns(lines)
end

return report
