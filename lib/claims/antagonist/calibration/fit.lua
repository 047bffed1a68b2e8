-- Fits the thresholds of the rules that give a score.
-- One rule at a time, it lowers a weighted sum of each fault's miss rate and the share of sound SNOs that are flagged.
-- It then raises the weight of each fault whose recall falls short, and that of false alarms while there are too many.

local antagonist = require("claims.antagonist")
local lists = require("claims.lists")
local text = require("warrant.text")

local fit = {}

---A rule keeps its threshold unless it scored this many sound SNOs and this many faulty ones.
fit.fewest_scores = 10

fit.folds = 5

---A little above what is wanted on new claims. NLI cannot follow every refutation that people saw.
fit.wanted_recall = { refuted = 0.8, other = 0.975 }

local ROUNDS, STEP, PASSES = 30, 1.25, 2
local SOUND = "sound_"

---@class claims.CalibrationExample
---@field kind string
---@field is_faulty boolean
---@field group string
---@field findings claims.Issue[]

---@param example claims.CalibrationExample
---@return string
local function class_of(example)
  return example.is_faulty and example.kind or SOUND
end

---@param example claims.CalibrationExample
---@param thresholds table<string, number>
---@param ignored? string A rule.
---@return boolean
function fit.is_flagged(example, thresholds, ignored)
  for _, finding in ipairs(example.findings) do
    local counts = finding.rule ~= ignored and antagonist.needs_action(finding.severity)
    if counts and antagonist.exceeds_threshold(finding, thresholds) then
      return true
    end
  end
  return false
end

---@alias claims.Scored { score: number, example: claims.CalibrationExample }

---The rules that can be fitted, by name, each with its scores from the highest down.
---@param examples claims.CalibrationExample[]
---@return { name: string, scored: claims.Scored[] }[]
local function fittable(examples)
  local by_name, rules = {}, {}
  for _, example in ipairs(examples) do
    for _, finding in ipairs(example.findings) do
      if finding.score and antagonist.needs_action(finding.severity) then
        local rule = by_name[finding.rule] or { name = finding.rule, scored = {}, faulty = 0 }
        table.insert(rule.scored, { score = finding.score, example = example })
        by_name[finding.rule], rule.faulty = rule, rule.faulty + (example.is_faulty and 1 or 0)
      end
    end
  end
  for _, rule in pairs(by_name) do
    rules[#rules + 1] = math.min(rule.faulty, #rule.scored - rule.faulty) >= fit.fewest_scores and rule or nil
    table.sort(rule.scored, function(a, b)
      return a.score > b.score
    end)
  end
  table.sort(rules, function(a, b)
    return a.name < b.name
  end)
  return rules
end

---The threshold of a rule that adds nothing to the others. At the highest sound score it would fire on one just above,
---so it goes halfway from there to the top of its scale: 1, or its highest score if that is more.
---@param scored claims.Scored[]
---@param highest_unflagged? claims.Scored The first that no other rule flags.
---@return number
local function inactive_threshold(scored, highest_unflagged)
  for _, entry in ipairs(scored) do
    if entry == highest_unflagged or not entry.example.is_faulty then
      local top, spread = math.max(scored[1].score, 1), entry.score - scored[#scored].score
      return entry.score + (top > entry.score and top - entry.score or spread) / 2
    end
  end
  error("a fittable rule has scored a sound SNO")
end

---Halfway between the two scores that it best separates, among the SNOs that no other rule flags.
---@param rule { name: string, scored: claims.Scored[] }
---@param thresholds table<string, number>
---@param weight_of fun(example: claims.CalibrationExample): number The gain from flagging it.
---@return number
local function best_threshold(rule, thresholds, weight_of)
  local unflagged = lists.filter(rule.scored, function(entry)
    return not fit.is_flagged(entry.example, thresholds, rule.name)
  end)
  local best, most, gain = inactive_threshold(rule.scored, unflagged[1]), 0, 0
  for position, entry in ipairs(unflagged) do
    local following = unflagged[position + 1] and unflagged[position + 1].score or -math.huge
    gain = gain + weight_of(entry.example)
    if following < entry.score and gain > most + 1e-12 then
      best, most = unflagged[position + 1] and (entry.score + following) / 2 or entry.score - 1e-9, gain
    end
  end
  return best
end

---The share of each fault's SNOs that is flagged, and under `SOUND` that of the sound ones.
---@param examples claims.CalibrationExample[]
---@param thresholds table<string, number>
---@param counts table<string, integer>
---@return table<string, number>
local function flag_rates(examples, thresholds, counts)
  local rates = {}
  for _, example in ipairs(examples) do
    rates[class_of(example)] = (rates[class_of(example)] or 0) + (fit.is_flagged(example, thresholds) and 1 or 0)
  end
  for class, flagged in pairs(rates) do
    rates[class] = flagged / counts[class]
  end
  return rates
end

---@param original table<string, number>
---@return table<string, number>
local function copy_of(original)
  local copy = {}
  for name, value in pairs(original) do
    copy[name] = value
  end
  return copy
end

---What a fit did not reach, on the SNOs that it was fitted on.
---@class claims.MissedTargets
---@field sound_rate? number The share of sound SNOs that is flagged, if that is too high.
---@field recalls { fault: string, recall: number, wanted: number }[]

---Keeps the round that exceeds `max_false_alarms` least, and among those the one that is nearest to the wanted recalls.
---@param examples claims.CalibrationExample[]
---@param current table<string, number> What a rule with too few scores keeps.
---@param max_false_alarms number The share of sound SNOs that may be flagged.
---@return table<string, number> thresholds, table<string, true> is_fitted, claims.MissedTargets misses
function fit.thresholds(examples, current, max_false_alarms)
  local thresholds, rules, is_fitted, counts, weights, faults = copy_of(current), fittable(examples), {}, {}, {}, {}
  for _, example in ipairs(examples) do
    local class = class_of(example)
    faults[#faults + 1] = example.is_faulty and not counts[class] and class or nil
    counts[class], weights[class] = (counts[class] or 0) + 1, example.is_faulty and 1 or -1
  end
  -- Start with no rule firing, so that the result does not depend on the thresholds in use.
  for _, rule in ipairs(rules) do
    thresholds[rule.name], is_fitted[rule.name] = math.huge, true
  end
  ---@param example claims.CalibrationExample
  ---@return number
  local function weight_of(example)
    return weights[class_of(example)] / counts[class_of(example)]
  end
  local best = { thresholds = thresholds, excess = math.huge, shortfall = math.huge, misses = { recalls = {} } }
  for _ = 1, #rules > 0 and ROUNDS or 0 do
    for _ = 1, PASSES do
      for _, rule in ipairs(rules) do
        thresholds[rule.name] = best_threshold(rule, thresholds, weight_of)
      end
    end
    local rates, shortfall = flag_rates(examples, thresholds, counts), 0
    local excess = math.max(rates[SOUND] - max_false_alarms, 0)
    local misses = { sound_rate = excess > 0 and rates[SOUND] or nil, recalls = {} }
    for _, fault in ipairs(faults) do
      local wanted = fit.wanted_recall[fault] or fit.wanted_recall.other
      local missing = math.max(wanted - rates[fault], 0)
      if missing > 0 then
        table.insert(misses.recalls, { fault = fault, recall = rates[fault], wanted = wanted })
      end
      shortfall, weights[fault] = shortfall + missing, weights[fault] * (missing > 0 and excess == 0 and STEP or 1)
    end
    weights[SOUND] = weights[SOUND] * (excess > 0 and STEP or 1)
    if excess < best.excess or excess == best.excess and shortfall < best.shortfall then
      best = { thresholds = copy_of(thresholds), excess = excess, shortfall = shortfall, misses = misses }
    end
    if excess + shortfall == 0 then
      break
    end
  end
  return best.thresholds, is_fitted, best.misses
end

---@param group string
---@return integer
local function fold_of(group)
  return tonumber(text.digest(group):sub(1, 8), 16) % fit.folds + 1
end

---Cross-validation: gives for a group the thresholds that were fitted without it. Nil if no rule can be fitted, or
---if one cannot be in some fold: it would keep the threshold in use, which may have seen the held-out SNOs.
---@param examples claims.CalibrationExample[]
---@param current table<string, number>
---@param max_false_alarms number
---@return (fun(group: string): table<string, number>)?
function fit.cross_validated(examples, current, max_false_alarms)
  local by_fold, rule_count = {}, #fittable(examples)
  for fold = 1, fit.folds do
    local others = lists.filter(examples, function(example)
      return fold_of(example.group) ~= fold
    end)
    if rule_count == 0 or #fittable(others) < rule_count then
      return nil
    end
    by_fold[fold] = fit.thresholds(others, current, max_false_alarms)
  end
  return function(group)
    return by_fold[fold_of(group)]
  end
end

return fit
