-- The metrics of `claims calibrate`: how often each set of rules flags sound and faulty SNOs, and how well the trust
-- score tells them apart.

local fit = require("claims.antagonist.calibration.fit")
local metrics = require("warrant.metrics")
local test_snos = require("claims.antagonist.calibration.test_snos")

local measures = {}

---What the metrics need besides the rows. The command fills it in before any of them is computed.
---@class claims.CalibrationState
---@field thresholds? table<string, number> Those in use, by rule.
---@field kinds table<string, true> The kinds of SNO that were made.
---@field refitted? fun(group: string): table<string, number> The thresholds that were fitted without a group.
local state = { kinds = {} }
measures.state = state

---@param row table
---@param set string
---@return claims.CalibrationExample
function measures.example_of(row, set)
  return { kind = row.kind, is_faulty = row.is_faulty, group = row.group, findings = row.findings[set] }
end

---A set of rules with its thresholds, which is one column of the report.
---@class claims.Column
---@field name string
---@field prefix string The start of its metrics' names.
---@field set "calibrated"|"classic"
---@field is_refitted? boolean

---@type claims.Column[]
measures.columns = {
  { name = "calibrated", prefix = "", set = "calibrated" },
  { name = "classic", prefix = "classic_", set = "classic" },
  { name = "refitted", prefix = "refitted_", set = "calibrated", is_refitted = true },
}

---A fault that does not apply to a claim leaves a row with no SNO. An item that failed may have had one.
---@param row table
---@return boolean
function measures.has_sno(row)
  return row.error ~= nil or row.completion ~= nil
end

---@param column claims.Column
---@return fun(row: table): boolean? # Whether a row has an issue of MEDIUM or above.
local function is_flagged(column)
  return function(row)
    local thresholds = not column.is_refitted and state.thresholds or state.refitted and state.refitted(row.group)
    return thresholds and fit.is_flagged(measures.example_of(row, column.set), thresholds)
  end
end

---@param column claims.Column
---@param is_counted fun(row: table): boolean?
---@return fun(row: table): boolean
local function among(column, is_counted)
  return function(row)
    return (not column.is_refitted or state.refitted) and is_counted(row) and measures.has_sno(row) or false
  end
end

---@alias claims.Measure { name: string, of: fun(column: claims.Column): warrant.Metric }

---@param name string
---@param kind? string By default all sound SNOs.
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
    of = function(column)
      return metrics.mean(is_flagged(column), { better = better, where = among(column, is_counted) })
    end,
  }
end

---A fault's precision is measured against the sound SNOs of supported claims, which are what each fault imitates.
---With either side absent it could only be 0 or 1, so it is null.
---@param fault string
---@return claims.Measure
local function precision(fault)
  local sound = test_snos.sound.SUPPORT
  ---@param row table
  ---@return boolean
  local function is_counted(row)
    return state.kinds[fault] and state.kinds[sound] and (row.kind == fault or row.kind == sound)
  end
  return {
    name = fault .. "_precision",
    of = function(column)
      return metrics.precision(is_flagged(column), "is_faulty", { where = among(column, is_counted) })
    end,
  }
end

---@type claims.Measure[]
measures.of_rules = {
  flag_rate("sound_flag_rate", nil, "lower"),
  flag_rate("sound_support_flag_rate", test_snos.sound.SUPPORT, "lower"),
  flag_rate("sound_refutation_flag_rate", test_snos.sound.CONTRADICT, "lower"),
}
for _, fault in ipairs(test_snos.faults) do
  table.insert(measures.of_rules, flag_rate(fault .. "_recall", fault, "higher"))
  table.insert(measures.of_rules, precision(fault))
end

---@param row table
---@return boolean
local function is_sound(row)
  return not row.is_faulty
end

---Novelty is measured against the supported claims, which leaks a little of the labels, so trust is also scored
---without it.
---@type table<string, warrant.Metric>
measures.metrics = {
  trust_auc = metrics.auc("trust", is_sound, { where = measures.has_sno }),
  trust_auc_without_novelty = metrics.auc("trust_without_novelty", is_sound, { where = measures.has_sno }),
}
for _, column in ipairs(measures.columns) do
  for _, measure in ipairs(measures.of_rules) do
    measures.metrics[column.prefix .. measure.name] = measure.of(column)
  end
end

return measures
