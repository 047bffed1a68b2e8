-- Remembers what a function gave for its latest arguments, in bounded memory. The module is a function.

---@generic K, V
---@param capacity integer It keeps at least so many values, and at most twice as many.
---@param compute fun(key: K): V
---@return fun(key: K): V
return function(capacity, compute)
  local recent, older, count = {}, {}, 0
  return function(key)
    if recent[key] then
      return recent[key]
    end
    local value = older[key] or compute(key)
    if count >= capacity then
      recent, older, count = {}, recent, 0
    end
    recent[key], count = value, count + 1
    return value
  end
end
