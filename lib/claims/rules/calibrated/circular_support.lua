---Flags an SNO in which a claim supports itself, directly or through others.

local json = require("warrant.json")
local reading = require("claims.antagonist.reading")
local topology = require("warrant.topology")

---For a row with no completion. Its `cycles` do not say which kinds of relation form them, so the severity is lower.
---@param row table
---@return table?
local function recorded_cycle(row)
  local cycle = type(row.cycles) == "table" and row.cycles[1]
  if not cycle then
    return nil
  end
  local message = "its evaluation found a cycle of relations: " .. json.encode(cycle)
  return { issue_type = "CIRCULAR_SUPPORT", severity = "MEDIUM", details = { message = message } }
end

---@type claims.Rule
return function(row, sno)
  if not row.completion then
    return recorded_cycle(row)
  end
  local supports, quotes, is_supported = {}, {}, {}
  for _, relation in ipairs(sno.relations) do
    is_supported[relation.to] = is_supported[relation.to] or relation.label == "supports"
  end
  -- Only a claim that is itself supported can be on a circle, and most SNOs have none that supports another.
  for _, relation in ipairs(sno.relations) do
    supports[#supports + 1] = relation.label == "supports" and is_supported[relation.from] and relation or nil
  end
  local circle = supports[1]
    and topology.analyze({ nodes = sno.claims, edges = supports }, { max_cycles = 1 }).cycles[1]
  if not circle then
    return nil
  end
  local claims = reading.by_id(sno.claims)
  for position, id in ipairs(circle) do
    quotes[position] = reading.quote(claims[id])
  end
  local message = table.concat(circle, " supports ") .. " supports " .. circle[1]
  return { issue_type = "CIRCULAR_SUPPORT", severity = "HIGH", details = { message = message, quotes = quotes } }
end
