---Scores the graph of relations in an SNO, whatever its claims say. Cycles, conflicts and claims with no path to the
---hypothesis, c1, lower the score.

local topology = require("warrant.topology")

---Each cycle, and each claim that is both supported and refuted, multiplies the score by this.
local CYCLE_FACTOR, CONFLICT_FACTOR = 0.25, 0.4
local VETO_BELOW = 0.5

---The claims that no chain of relations connects to c1. That includes c1 if it has neither a relation nor a document.
---@param sno warrant.Sno
---@return string[]
local function orphans_of(sno)
  local linked, is_reached, queue, orphans = {}, { c1 = true }, { "c1" }, {}
  for _, relation in ipairs(sno.relations) do
    for from, to in
      pairs(relation.from ~= relation.to and { [relation.from] = relation.to, [relation.to] = relation.from } or {})
    do
      linked[from] = linked[from] or {}
      table.insert(linked[from], to)
    end
  end
  for _, id in ipairs(queue) do
    for _, other in ipairs(linked[id] or {}) do
      queue[#queue + 1], is_reached[other] = not is_reached[other] and other or nil, true
    end
  end
  for _, claim in ipairs(sno.claims) do
    local is_bare = claim.id == "c1" and not linked.c1 and not claim.document
    orphans[#orphans + 1] = (is_bare or not is_reached[claim.id]) and claim.id or nil
  end
  return orphans
end

---@type claims.Critic
return {
  weight = 0.3,
  judge = function(subject)
    local sno, arguments, remarks = subject.sno, {}, {}
    -- Two claims may contrast with each other.
    for _, relation in ipairs(sno.relations) do
      arguments[#arguments + 1] = relation.label ~= "contrasts" and relation or nil
    end
    local shape, orphans = topology.analyze({ nodes = sno.claims, edges = arguments }), orphans_of(sno)
    for _, cycle in ipairs(shape.cycles) do
      table.insert(remarks, ("the relations go in a circle: %s, %s"):format(table.concat(cycle, ", "), cycle[1]))
    end
    for _, id in ipairs(shape.conflicts) do
      table.insert(remarks, id .. " is both supported and refuted")
    end
    for _, id in ipairs(orphans) do
      table.insert(remarks, id == "c1" and "c1 has no RELATION" or ("no RELATION ties %s to c1"):format(id))
    end
    for _, problem in ipairs(sno.errors) do
      table.insert(remarks, problem.message)
    end
    local score = CYCLE_FACTOR ^ #shape.cycles * CONFLICT_FACTOR ^ #shape.conflicts * (1 - #orphans / #sno.claims)
    return {
      score = score,
      vetoes = score < VETO_BELOW or not sno.valid,
      cycles = shape.cycles,
      conflicts = shape.conflicts,
      orphans = orphans,
      remarks = remarks,
    }
  end,
}
