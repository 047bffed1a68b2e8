---Scores verdicts against gold labels, by the rules of the official scorer of the SciFact data set.

local metrics = require("warrant.metrics")

local scifact = {}

-- A rationale is a set of sentences that justifies a label. It counts for its abstract only if it lies within this many
-- of the first predicted sentences.
local RATIONALE_LIMIT = 3

---One claim's counts, which the metrics add up over rows.
---@class claims.Tally
---@field abstract { predicted: integer, gold: integer, label_only: integer, rationalized: integer }
---@field sentence { predicted: integer, gold: integer, selection: integer, label: integer }

---Counts the sentences of the gold rationales that lie wholly within the first `limit` predicted sentences.
---@param rationales integer[][]
---@param predicted integer[]
---@param limit integer
---@return integer
local function in_whole_rationales(rationales, predicted, limit)
  local chosen, counted, count = {}, {}, 0
  for rank = 1, math.min(limit, #predicted) do
    chosen[predicted[rank]] = true
  end
  for _, rationale in ipairs(rationales) do
    local whole = true
    for _, sentence in ipairs(rationale) do
      whole = whole and chosen[sentence]
    end
    for _, sentence in ipairs(whole and rationale or {}) do
      count = count + (counted[sentence] and 0 or 1)
      counted[sentence] = true
    end
  end
  return count
end

---Counts what was predicted, what is gold, and what is right.
---@param predictions table<string, claims.Prediction>
---@param gold table<string, claims.Gold>
---@return claims.Tally
function scifact.tally(predictions, gold)
  local abstract = { predicted = 0, gold = 0, label_only = 0, rationalized = 0 }
  local sentence = { predicted = 0, gold = 0, selection = 0, label = 0 }
  for _, truth in pairs(gold) do
    abstract.gold = abstract.gold + 1
    for _, rationale in ipairs(truth.rationales) do
      sentence.gold = sentence.gold + #rationale
    end
  end
  for id, prediction in pairs(predictions) do
    local truth, chosen = gold[id], prediction.sentences
    local right = truth and in_whole_rationales(truth.rationales, chosen, #chosen) or 0
    abstract.predicted = abstract.predicted + 1
    sentence.predicted = sentence.predicted + #chosen
    sentence.selection = sentence.selection + right
    if truth and truth.label == prediction.label then
      abstract.label_only = abstract.label_only + 1
      sentence.label = sentence.label + right
      if in_whole_rationales(truth.rationales, chosen, RATIONALE_LIMIT) > 0 then
        abstract.rationalized = abstract.rationalized + 1
      end
    end
  end
  return { abstract = abstract, sentence = sentence }
end

---Each measure's numerator and denominator.
---@type table<string, fun(right: integer, predicted: integer, gold: integer): integer, integer>
local MEASURES = {
  precision = function(right, predicted)
    return right, predicted
  end,
  recall = function(right, _, gold)
    return right, gold
  end,
  f1 = function(right, predicted, gold)
    return 2 * right, predicted + gold
  end,
}

---A claim whose check failed counts, at worst, as a wrong prediction for each of its documents, and at best as its gold
---labels.
---@param level string
---@param criterion string
---@param measure fun(right: integer, predicted: integer, gold: integer): integer, integer
---@return warrant.Metric
local function micro_average(level, criterion, measure)
  ---@param place 1|2
  ---@return fun(row: table): integer?
  local function part(place)
    return function(row)
      local counts = row.gold and row.gold[level]
      return counts and (select(place, measure(counts[criterion], counts.predicted, counts.gold)))
    end
  end
  return metrics.ratio(part(1), part(2), {
    -- With `rawget`, a failed row that has no labels is known to be outside, and not taken for one that cannot tell.
    where = function(row)
      return rawget(row, "at_stake") ~= nil or rawget(row, "gold") ~= nil
    end,
    if_lost = function(row)
      local stake = row.at_stake[level]
      return { worst = { measure(0, stake.most, stake.gold) }, best = { measure(stake.gold, stake.gold, stake.gold) } }
    end,
  })
end

---The scorer's twelve metrics: precision, recall and F1 by four criteria. They read a row's tally from its field
---`gold`. For a row that failed they read `at_stake`, the most that its claim could have added to the counts.
---@return table<string, warrant.Metric>
function scifact.metrics()
  local all = {}
  for level, criteria in pairs({ abstract = { "label_only", "rationalized" }, sentence = { "selection", "label" } }) do
    for _, criterion in ipairs(criteria) do
      for name, measure in pairs(MEASURES) do
        all[("%s_%s_%s"):format(level, criterion, name)] = micro_average(level, criterion, measure)
      end
    end
  end
  return all
end

return scifact
