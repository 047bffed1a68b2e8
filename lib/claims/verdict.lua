---Turns the probabilities of the natural language inference (NLI) model into verdicts. Nothing here changes what a
---model is asked, so after an edit the next run comes from the cache.

local doubt = require("claims.check.doubt")

local verdict = {}

---The lowest probability of entailment that gives SUPPORT. It is low because the default model calls much scientific
---evidence neutral. Both thresholds were chosen for that model on the train split of the SciFact data set.
verdict.support_threshold = 0.2

---The same for a two-label checker, unless `--support-threshold` is given.
verdict.two_label_threshold = 0.5

---The lowest probability of contradiction that gives CONTRADICT.
verdict.contradict_threshold = 0.8

---The label for one document, or nil if the likelier of entailment and contradiction is below its threshold. A
---two-label checker never gives CONTRADICT.
---@param scores warrant.Scores|claims.Finding
---@param thresholds { support: number, contradict: number, two_label?: number }
---@return "SUPPORT"|"CONTRADICT"|nil
function verdict.label(scores, thresholds)
  if not scores.contradiction then
    return scores.entailment >= (thresholds.two_label or thresholds.support) and "SUPPORT" or nil
  elseif scores.entailment >= scores.contradiction then
    return scores.entailment >= thresholds.support and "SUPPORT" or nil
  end
  return scores.contradiction >= thresholds.contradict and "CONTRADICT" or nil
end

---A long document is read in several windows. This chooses the one that decides its label: the least neutral.
---@param windows claims.Window[]
---@return claims.Window
function verdict.deciding_window(windows)
  local deciding = windows[1]
  for _, window in ipairs(windows) do
    if doubt(window.scores) < doubt(deciding.scores) then
      deciding = window
    end
  end
  return deciding
end

---The verdict on the claim, from the labels of its documents. It is MIXED if they disagree.
---@param predictions table<string, claims.Prediction>
---@return "SUPPORT"|"CONTRADICT"|"MIXED"|"NOT_ENOUGH_INFO"
function verdict.overall(predictions)
  local overall
  for _, prediction in pairs(predictions) do
    overall = (overall == nil or overall == prediction.label) and prediction.label or "MIXED"
  end
  return overall or "NOT_ENOUGH_INFO"
end

return verdict
