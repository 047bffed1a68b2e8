---The probability that a passage does not settle a claim. To a two-label checker, only support settles one.
---@param scores warrant.Scores|claims.Finding
---@return number
return function(scores)
  return scores.neutral or (1 - scores.entailment)
end
