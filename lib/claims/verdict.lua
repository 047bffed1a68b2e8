---Turns the judge's probabilities into verdicts. Nothing here changes what a model is asked, so after an edit the next
---run comes from the cache.

local doubt = require("claims.check.doubt")

local verdict = {}

---The lowest probability that gives SUPPORT. These three are for the shipped checker's calibrated probabilities.
---Other judges have thresholds of their own, but a number that you change here holds for every judge.
verdict.support_threshold = 0.5

---The same for a sentence of a longer text, such as an answer. Most of those are sound, so a doubt that would count
---against a lone claim would mostly raise false alarms. If you change only the one above, that holds here too.
verdict.in_text_threshold = 0.33

---The lowest probability of contradiction that gives CONTRADICT.
verdict.contradict_threshold = 0.5

---The thresholds of a plain NLI model, which calls much scientific evidence neutral, and of a two-label one. The first
---two were chosen on SciFact's train split, for the model that the shipped checker was trained from.
---@type claims.Levels
verdict.uncalibrated = { support = 0.2, contradict = 0.8, two_label = 0.5 }

---The label for one document, or nil if the likelier of entailment and contradiction is below its threshold. A
---two-label checker never gives CONTRADICT.
---@param scores warrant.Scores|claims.Finding
---@param thresholds claims.Levels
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
