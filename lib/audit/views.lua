-- Gets the perspectives' last answers, and compares their vectors.

local json = require("warrant.json")
local metrics = require("warrant.metrics")

local views = {}

---The names and last answers of the perspectives that answered.
---@param turn audit.Turn
---@return string[] names, string[] texts
function views.spoken(turn)
  local names, texts = {}, {}
  for _, view in ipairs(turn:get("perspectives") or {}) do
    if view.text ~= json.null then
      table.insert(names, view.name)
      table.insert(texts, view.text)
    end
  end
  return names, texts
end

---Rounding may carry a cosine just past 1, which the schema would refuse.
---@param a warrant.Vector|number[]
---@param b warrant.Vector|number[]
---@return number
function views.cosine(a, b)
  return math.max(-1, math.min(1, (assert(metrics.cosine(a, b), "a vector is all zeros"))))
end

---The cosine of each pair of the named vectors.
---@param names string[]
---@param vectors (warrant.Vector|number[])[]
---@return { name: string, cosine: number }[] pairs, number? mean
function views.pairs(names, vectors)
  local all, sum = {}, 0
  for first = 1, #names do
    for second = first + 1, #names do
      local cosine = views.cosine(vectors[first], vectors[second])
      all[#all + 1], sum = { name = ("%s_vs_%s"):format(names[first], names[second]), cosine = cosine }, sum + cosine
    end
  end
  return all, #all > 0 and sum / #all or nil
end

return views
