---@meta warrant.topology

---The shape of an argument's graph.
local topology = {}

---@class warrant.Graph
---@field nodes? any[] Strings, numbers, or tables with an `id`. By default, those that the edges name.
---@field edges? table[] Each `{ "a", "b", "supports" }` or `{ from =, to =, label = }`; the label is optional.

---@class warrant.Topology
---@field nodes integer
---@field edges integer Of the undirected simple graph: no loops, and one edge for a pair of nodes.
---@field components integer
---@field beta1 integer Edges − nodes + components.
---@field cycles any[][] Directed cycles, each once, from its earliest node.
---@field cycles_truncated boolean There are more than `max_cycles`.
---@field polarity_conflict boolean Some node is both supported and refuted.
---@field conflicts any[] Those nodes.
---@field orphans any[] Nodes with no edge to another.

---Analyses a graph. For a parsed SNO, pass `{ nodes = sno.claims, edges = sno.relations }`.
---@param graph warrant.Graph
---@param options? { max_cycles?: integer } Default 100; their number can be exponential.
---@return warrant.Topology
function topology.analyze(graph, options) end

return topology
