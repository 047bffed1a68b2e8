---A claim is among its own grounds.

local reading = require("claims.antagonist.reading")
local topology = require("warrant.topology")

---@type claims.Rule
return function(_, sno)
  local supports, quotes = {}, {}
  for _, relation in ipairs(sno.relations) do
    supports[#supports + 1] = relation.label == "supports" and relation or nil
  end
  local circle = topology.analyze({ nodes = sno.claims, edges = supports }, { max_cycles = 1 }).cycles[1]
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
