-- Measures of a judge that says whether claims are supported, and with what probability.

local accuracy = {}

---@class claims.Judged
---@field said boolean
---@field probability number
---@field gold boolean

local BINS = 10

---The mean of its accuracy on the supported claims and on the others. Nil unless there are both.
---@param rows claims.Judged[]
---@return number?
function accuracy.balanced(rows)
  local right, all = { [true] = 0, [false] = 0 }, { [true] = 0, [false] = 0 }
  for _, row in ipairs(rows) do
    all[row.gold], right[row.gold] = all[row.gold] + 1, right[row.gold] + (row.said == row.gold and 1 or 0)
  end
  return all[true] > 0 and all[false] > 0 and (right[true] / all[true] + right[false] / all[false]) / 2 or nil
end

---The expected calibration error: how far the share of supported claims is from their mean probability, in ten bins of
---equal width, each weighted by its claims.
---@param rows claims.Judged[]
---@return number?
function accuracy.calibration_error(rows)
  local gaps, sum = {}, 0
  for _, row in ipairs(rows) do
    local bin = math.min(math.floor(row.probability * BINS), BINS - 1)
    gaps[bin] = (gaps[bin] or 0) + row.probability - (row.gold and 1 or 0)
  end
  for bin = 0, BINS - 1 do
    sum = sum + math.abs(gaps[bin] or 0)
  end
  return #rows > 0 and sum / #rows or nil
end

---The Brier score, which is the mean squared error of the probabilities.
---@param rows claims.Judged[]
---@return number?
function accuracy.squared_error(rows)
  local sum = 0
  for _, row in ipairs(rows) do
    sum = sum + (row.probability - (row.gold and 1 or 0)) ^ 2
  end
  return #rows > 0 and sum / #rows or nil
end

return accuracy
