---Text and numbers as reports show them.

local text = require("warrant.text")

local figures = {}

---One paragraph, whatever line breaks it has.
---@param prefix string
---@param content any
---@return string
function figures.line(prefix, content)
  return text.wrap((tostring(content):gsub("[\r\n\t]+", " ")), { prefix = prefix })
end

---Two decimals, or a dash for what is no number.
---@param value any
---@return string
function figures.number(value)
  return type(value) == "number" and ("%.2f"):format(value) or "-"
end

---A value with its interval in brackets, or a dash.
---@param estimate warrant.Estimate
---@return string
function figures.estimate(estimate)
  local interval = estimate.low and (" (%.3f to %.3f)"):format(estimate.low, estimate.high)
  return estimate.value and ("%.3f%s"):format(estimate.value, interval or "") or "-"
end

return figures
