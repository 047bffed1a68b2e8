---Turns probabilities into verdicts.
---Nothing here changes what a model is asked, so a run after an edit comes from the cache.

local verdict = {}

---The least P(entailment) for SUPPORT. It is low because the default model calls much scientific
---evidence neutral. Both thresholds were chosen for that model on SciFact's train split.
verdict.support_threshold = 0.2

---The least P(contradiction) for CONTRADICT.
verdict.contradict_threshold = 0.8

---The label that a document's scores earn, or nil if it says too little.
---@param scores warrant.Scores|claims.Finding
---@param thresholds { support: number, contradict: number }
---@return "SUPPORT"|"CONTRADICT"|nil
function verdict.label(scores, thresholds)
  if scores.entailment >= scores.contradiction then
    return scores.entailment >= thresholds.support and "SUPPORT" or nil
  end
  return scores.contradiction >= thresholds.contradict and "CONTRADICT" or nil
end

---The window that speaks for its document: the least neutral one.
---@param windows claims.Window[]
---@return claims.Window
function verdict.deciding_window(windows)
  local deciding = windows[1]
  for _, window in ipairs(windows) do
    if window.scores.neutral < deciding.scores.neutral then
      deciding = window
    end
  end
  return deciding
end

---One word for the claim, from the labels of its documents.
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
