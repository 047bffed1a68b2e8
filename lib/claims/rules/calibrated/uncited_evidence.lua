---Flags an SNO in which a claim supports or refutes another but rests on no document. The rules that read documents
---cannot see such a claim.

local reading = require("claims.antagonist.reading")

---The claims that cite a document, and those that a chain of support leads to from one.
---@param sno warrant.Sno
---@return table<string, true>
local function grounded(sno)
  local supported, reached, is_grounded = {}, {}, {}
  for _, claim in ipairs(sno.claims) do
    supported[claim.id] = {}
    reached[#reached + 1] = claim.document and claim.id or nil
  end
  for _, relation in ipairs(sno.relations) do
    if relation.label == "supports" then
      table.insert(supported[relation.from], relation.to)
    end
  end
  for _, id in ipairs(reached) do
    if not is_grounded[id] then
      is_grounded[id] = true
      table.move(supported[id], 1, #supported[id], #reached + 1, reached)
    end
  end
  return is_grounded
end

---@type claims.Rule
return function(_, sno)
  local is_grounded = grounded(sno)
  for _, relation in ipairs(sno.relations) do
    if relation.label ~= "contrasts" and not is_grounded[relation.from] then
      local message = ("%s %s %s, and rests on no document"):format(relation.from, relation.label, relation.to)
      local quotes = { reading.quote(reading.by_id(sno.claims)[relation.from]) }
      return { issue_type = "UNCITED_EVIDENCE", severity = "MEDIUM", details = { message = message, quotes = quotes } }
    end
  end
end
