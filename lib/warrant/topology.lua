---@meta warrant.topology

---Analyses the graph of an argument: its components, cycles and conflicts.
local topology = {}

---@class warrant.Graph
---@field nodes? any[] Strings, numbers, or tables with an `id`. By default, those that the edges name.
---@field edges? table[] Each `{ "a", "b", "supports" }` or `{ from =, to =, label = }`; the label is optional.

---@class warrant.Topology
---@field nodes integer
---@field edges integer The number of edges when the graph is taken as undirected, with no self-loops and at most one
---edge between two nodes.
---@field components integer
---@field beta1 integer The first Betti number, which counts independent cycles: edges − nodes + components.
---@field cycles any[][] The directed cycles. Each is listed once, starting from its earliest node.
---@field cycles_truncated boolean There are more than `max_cycles`.
---@field polarity_conflict boolean Some node is both supported and refuted.
---@field conflicts any[] The nodes that are both supported and refuted.
---@field orphans any[] Nodes with no edge to another.

---Analyses a graph. For an argument that `validate.sno` has parsed, pass `{ nodes = sno.claims, edges = sno.relations
---}`.
---@param graph warrant.Graph
---@param options? { max_cycles?: integer } `max_cycles` defaults to 100, since the number of cycles can be exponential.
---@return warrant.Topology
function topology.analyze(graph, options) end

return topology
