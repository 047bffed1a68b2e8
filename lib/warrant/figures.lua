---Formats text and numbers for reports.

local text = require("warrant.text")

local figures = {}

---Formats `content` as one wrapped paragraph after `prefix`. Line breaks and tabs become spaces.
---@param prefix string
---@param content any
---@return string
function figures.line(prefix, content)
  return text.wrap((tostring(content):gsub("[\r\n\t]+", " ")), { prefix = prefix })
end

---Formats a number with two decimals. Any other value gives a dash.
---@param value any
---@return string
function figures.number(value)
  return type(value) == "number" and ("%.2f"):format(value) or "-"
end

---Formats a value with its interval in brackets. An estimate with no value gives a dash.
---@param estimate warrant.Estimate
---@return string
function figures.estimate(estimate)
  local interval = estimate.low and (" (%.3f to %.3f)"):format(estimate.low, estimate.high)
  return estimate.value and ("%.3f%s"):format(estimate.value, interval or "") or "-"
end

return figures
