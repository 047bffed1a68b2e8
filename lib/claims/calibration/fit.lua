---Fits the thresholds of the rules that give a score.
---It lowers the sum of the faults' miss rates plus a price times the share of sound SNOs that are flagged, one rule at a
---time, and raises that price until the share is within the allowance.

local antagonist = require("claims.antagonist")
local text = require("warrant.text")

local fit = {}

---A rule keeps its threshold unless it scored this many sound SNOs and this many faulty ones.
fit.fewest_scores = 10

fit.folds = 5

local FIRST_PRICE, PRICE_STEP, LAST_PRICE = 1, 1.25, 100
local PASSES = 4

---@class claims.Example
---@field kind string
---@field is_faulty boolean
---@field group string
---@field findings claims.Issue[]

---@param example claims.Example
---@param thresholds table<string, number>
---@param ignored? string A rule.
---@return boolean
function fit.is_flagged(example, thresholds, ignored)
  for _, finding in ipairs(example.findings) do
    if
      finding.rule ~= ignored
      and antagonist.needs_action(finding.severity)
      and antagonist.counts(finding, thresholds)
    then
      return true
    end
  end
  return false
end

---@alias claims.Scored { score: number, example: claims.Example }

---The rules that can be fitted, by name, each with its scores from the highest down.
---@param examples claims.Example[]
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

---Halfway between the two scores that it best separates, among the SNOs that no other rule flags.
---@param rule { name: string, scored: claims.Scored[] }
---@param thresholds table<string, number>
---@param worth fun(example: claims.Example): number Of flagging it.
---@return number
local function best_threshold(rule, thresholds, worth)
  local open = {}
  for _, entry in ipairs(rule.scored) do
    open[#open + 1] = not fit.is_flagged(entry.example, thresholds, rule.name) and entry or nil
  end
  local best, most, gain = (open[1] or rule.scored[1]).score, 0, 0
  for position, entry in ipairs(open) do
    local following = open[position + 1] and open[position + 1].score or -math.huge
    gain = gain + worth(entry.example)
    if following < entry.score and gain > most + 1e-12 then
      best, most = open[position + 1] and (entry.score + following) / 2 or entry.score - 1e-9, gain
    end
  end
  return best
end

---@param examples claims.Example[]
---@param current table<string, number> Where the search starts, and what a rule with too few scores keeps.
---@param allowance number The share of sound SNOs that may be flagged.
---@return table<string, number> thresholds, table<string, true> is_fitted
function fit.thresholds(examples, current, allowance)
  local thresholds, is_fitted, counts, sound = {}, {}, {}, {}
  for name, threshold in pairs(current) do
    thresholds[name] = threshold
  end
  for _, example in ipairs(examples) do
    counts[example.kind] = (counts[example.kind] or 0) + 1
    sound[#sound + 1] = not example.is_faulty and example or nil
  end
  local rules, price = fittable(examples), FIRST_PRICE
  -- From silence, so that the result does not depend on the thresholds in use.
  for _, rule in ipairs(rules) do
    thresholds[rule.name], is_fitted[rule.name] = math.huge, true
  end
  ---@param example claims.Example
  ---@return number
  local function worth(example)
    return example.is_faulty and 1 / counts[example.kind] or -price / #sound
  end
  repeat
    for _ = 1, PASSES do
      for _, rule in ipairs(rules) do
        thresholds[rule.name] = best_threshold(rule, thresholds, worth)
      end
    end
    local alarms = 0
    for _, example in ipairs(sound) do
      alarms = alarms + (fit.is_flagged(example, thresholds) and 1 or 0)
    end
    price = price * PRICE_STEP
  until alarms <= allowance * #sound or price > LAST_PRICE
  return thresholds, is_fitted
end

---@param group string
---@return integer
local function fold_of(group)
  return tonumber(text.digest(group):sub(1, 8), 16) % fit.folds + 1
end

---Cross-validation: gives for a group the thresholds that were fitted without it.
---@param examples claims.Example[]
---@param current table<string, number>
---@param allowance number
---@return fun(group: string): table<string, number>
function fit.held_out(examples, current, allowance)
  local by_fold = {}
  for fold = 1, fit.folds do
    local others = {}
    for _, example in ipairs(examples) do
      others[#others + 1] = fold_of(example.group) ~= fold and example or nil
    end
    by_fold[fold] = fit.thresholds(others, current, allowance)
  end
  return function(group)
    return by_fold[fold_of(group)]
  end
end

return fit
