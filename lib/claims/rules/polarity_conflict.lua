---Flags an SNO in which one claim is both supported and refuted.

local reading = require("claims.antagonist.reading")
local topology = require("warrant.topology")

---@type claims.Rule
return function(row, sno)
  local conflicted = topology.analyze({ nodes = sno.claims, edges = sno.relations }, { max_cycles = 1 }).conflicts[1]
  if not (conflicted or row.chirality.polarity_conflict) then
    return nil
  end
  ---@type table<string, { text: string }>, table[]
  local claims, quotes = reading.by_id(sno.claims), {}
  for _, relation in ipairs(sno.relations) do
    if relation.to == conflicted and relation.label ~= "contrasts" then
      table.insert(quotes, { source = relation.from .. " " .. relation.label, text = claims[relation.from].text })
    end
  end
  local details = { message = (conflicted or "a claim") .. " is both supported and refuted", quotes = quotes }
  return { issue_type = "POLARITY_CONFLICT", severity = "HIGH", details = details }
end
