---Test cases and assertions for `warrant test`. Cases run in order, and may call models.

local inspect = require("warrant.inspect")

local test = {}

---The cases that the current test file has added.
---@type { name: string, body: function }[]
test.cases = {}

---Adds a case, which passes unless `body` raises.
---@param name string
---@param body fun()
function test.case(name, body)
  table.insert(test.cases, { name = name, body = body })
end

---@param a any
---@param b any
---@return boolean
local function same(a, b)
  if a == b or type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for key, value in pairs(a) do
    if not same(value, b[key]) then
      return false
    end
  end
  for key in pairs(b) do
    if a[key] == nil then
      return false
    end
  end
  return true
end

---Raises an error unless the two values are equal. Tables are compared by content.
---@param actual any
---@param expected any
function test.equal(actual, expected)
  if not same(actual, expected) then
    error(("expected %s, got %s"):format(inspect(expected), inspect(actual)), 2)
  end
end

---Raises unless `actual` is a number close to `expected`.
---@param actual any
---@param expected number
---@param tolerance? number Default 1e-9.
function test.near(actual, expected, tolerance)
  tolerance = tolerance or 1e-9
  local is_near = type(actual) == "number" and math.abs(actual - expected) <= tolerance
  if not is_near then
    error(("expected %s within %g, got %s"):format(expected, tolerance, inspect(actual)), 2)
  end
end

---Raises an error unless `call` itself raises one whose message contains `part`.
---@param part string Plain text, not a pattern.
---@param call function
---@param ... any Its arguments.
function test.raises(part, call, ...)
  local ok, problem = pcall(call, ...)
  if ok or not tostring(problem):find(part, 1, true) then
    error(("expected an error with %s, got %s"):format(inspect(part), ok and "none" or inspect(problem)), 2)
  end
end

return test
