-- Operations on lists that Lua's library lacks. None changes its list.

local lists = {}

---@generic T, R
---@param list T[]
---@param convert fun(item: T): R?
---@return R[] # Without the results that are nil.
function lists.map(list, convert)
  local results = {}
  for _, item in ipairs(list) do
    results[#results + 1] = convert(item)
  end
  return results
end

---@generic T
---@param list T[]
---@param holds fun(item: T): any
---@return T[]
function lists.filter(list, holds)
  return lists.map(list, function(item)
    return holds(item) and item or nil
  end)
end

---@generic T
---@param list T[]
---@param holds fun(item: T): any
---@return T? # The first item for which it holds.
function lists.find(list, holds)
  for _, item in ipairs(list) do
    if holds(item) then
      return item
    end
  end
end

---@param list table[]
---@param field string
---@return any[] # That field of each item that has it.
function lists.pluck(list, field)
  return lists.map(list, function(item)
    return item[field]
  end)
end

---@param list any[]
---@return table<any, true>
function lists.set(list)
  local set = {}
  for _, item in ipairs(list) do
    set[item] = true
  end
  return set
end

---@param list { id: any }[]
---@return table<any, any>
function lists.by_id(list)
  local by_id = {}
  for _, item in ipairs(list) do
    by_id[item.id] = item
  end
  return by_id
end

---@param ... any[]
---@return any[] # The items of all these lists in order, each only once.
function lists.distinct(...)
  local items, is_seen = {}, {}
  for _, list in ipairs({ ... }) do
    for _, item in ipairs(list) do
      items[#items + 1] = not is_seen[item] and item or nil
      is_seen[item] = true
    end
  end
  return items
end

return lists
