-- Compares two judges on the examples that were held out, and decides whether the new one is better.

local accuracy = require("claims.check.accuracy")
local figures = require("warrant.figures")
local grounding = require("warrant.grounding")
local lists = require("claims.lists")
local metrics = require("warrant.metrics")
local task = require("warrant.task")
local text = require("warrant.text")

local comparison = {}

comparison.measures = {
  { name = "balanced_accuracy", of = accuracy.balanced },
  { name = "brier_score", of = accuracy.squared_error },
  { name = "calibration_error", of = accuracy.calibration_error },
}

---@class claims.Compared
---@field group string
---@field before claims.Judged
---@field after claims.Judged

---@param examples claims.TuningExample[]
---@param judges { before: string, after: string }
---@param embedder warrant.Embedder
---@return claims.Compared[]
function comparison.rows(examples, judges, embedder)
  return task.map(examples, function(example)
    ---@type table<string, any>
    local row = { place = example.place, claim = example.claim, label = example.label, group = example.group }
    for _, side in ipairs({ "before", "after" }) do
      local options = { judge = judges[side], embedder = embedder }
      local finding = grounding.read(example.claim, example.document, options, example.in_text)
      row[side] =
        { said = finding.label == "SUPPORT", probability = finding.entailment, gold = example.label == "supported" }
    end
    return row
  end)
end

---@alias claims.Change { before: number?, after: number?, change: warrant.Estimate }

---The paired intervals resample documents.
---@param rows claims.Compared[]
---@return table<string, claims.Change> changes By measure.
---@return warrant.Estimate ranking The AUC of the new judge.
function comparison.measure(rows)
  local changes = {}
  for _, measure in ipairs(comparison.measures) do
    local change = metrics.bootstrap(rows, function(drawn)
      local before, after = measure.of(lists.pluck(drawn, "before")), measure.of(lists.pluck(drawn, "after"))
      return before and after and after - before
    end, { group = "group" })
    changes[measure.name] = {
      before = measure.of(lists.pluck(rows, "before")),
      after = measure.of(lists.pluck(rows, "after")),
      change = change,
    }
  end
  return changes, metrics.auc("after.probability", "after.gold"):over(rows, { group = "group" })
end

---Labels that are noise also let a checker gain, by learning to say "perhaps" to everything. So it must rank the claims
---this much better than chance, and surely better.
local LEAST_AUC = 0.6

---@param changes table<string, claims.Change>
---@param ranking warrant.Estimate
---@return boolean is_better, string reason
function comparison.decide(changes, ranking)
  local right, squared = changes.balanced_accuracy.change, changes.brier_score.change
  if not (ranking.value and squared.high) then
    return false, "the two do not differ on the held-out claims, or too few documents were held out to tell"
  elseif (ranking.low or ranking.value) <= 0.5 or ranking.value < LEAST_AUC then
    local form = "the new one ranks the held-out claims little or no better than chance, with an AUC of %s. The labels "
      .. "may be noise, or too few, or may answer another question than whether the sources support the claim"
    return false, form:format(figures.estimate(ranking))
  elseif (right.low or 0) > 0 then
    return true, "it is more accurate on the held-out claims"
  elseif squared.high < 0 and right.value >= 0 then
    return true, "its probabilities fit the held-out claims better, and it is no less accurate"
  end
  return false,
    right.value < 0 and "the new one is less accurate on the held-out claims"
      or "the gain on the held-out claims could be chance; more labels may settle it"
end

---@param changes table<string, claims.Change>
---@return string
function comparison.table(changes)
  local lines = { { "", "before", "after", "change (95% interval)" } }
  for _, measure in ipairs(comparison.measures) do
    local own = changes[measure.name]
    local before, after =
      figures.estimate({ value = own.before, n = 0 }), figures.estimate({ value = own.after, n = 0 })
    table.insert(lines, { measure.name, before, after, figures.estimate(own.change) })
  end
  return text.columns(lines)
end

return comparison
