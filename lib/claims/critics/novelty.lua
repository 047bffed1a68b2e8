---Scores how new the hypothesis of an SNO is: its distance from the nearest trusted hypothesis, minus a penalty for
---many relations per claim.

local topology = require("warrant.topology")

local DISTANCE_WEIGHT, DENSITY_WEIGHT = 1, 0.1

---A hypothesis at a smaller distance than this gets a remark.
local REMARK_BELOW = 0.1

---@type claims.Critic
return {
  weight = 0.2,
  judge = function(subject)
    local sno = subject.sno
    local nearest = subject.nearest_trusted and subject.nearest_trusted(sno.hypothesis)
    if not nearest then
      return { remarks = { "there is no trusted hypothesis to hold it against" } }
    end
    local shape = topology.analyze({ nodes = sno.claims, edges = sno.relations }, { max_cycles = 1 })
    return {
      score = math.max(0, math.min(1, DISTANCE_WEIGHT * nearest.distance - DENSITY_WEIGHT * shape.edges / shape.nodes)),
      nearest = nearest,
      remarks = { nearest.distance < REMARK_BELOW and "c1 is close to what is already known: " .. nearest.text or nil },
    }
  end,
}
