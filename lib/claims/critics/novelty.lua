---How far a hypothesis lies from the nearest trusted one, less a charge for a tangled graph.

local topology = require("warrant.topology")

local ALPHA, BETA = 1, 0.1

---A nearer hypothesis gets a remark.
local CLOSE = 0.1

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
      score = math.max(0, math.min(1, ALPHA * nearest.distance - BETA * shape.edges / shape.nodes)),
      nearest = nearest,
      remarks = { nearest.distance < CLOSE and "c1 is close to what is already known: " .. nearest.text or nil },
    }
  end,
}
