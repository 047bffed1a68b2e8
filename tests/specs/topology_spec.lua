local test, topology, validate = require("warrant.test"), require("warrant.topology"), require("warrant.validate")

test.case("beta1 is of the undirected simple graph, and cycles are directed", function()
  local triangle =
    topology.analyze({ nodes = { "a", "b", "c", "d" }, edges = { { "a", "b" }, { "b", "c" }, { "a", "c" } } })
  test.equal({ triangle.beta1, triangle.components, triangle.cycles, triangle.orphans }, { 1, 2, {}, { "d" } })
  local mutual = topology.analyze({ edges = { { "a", "b" }, { "b", "a" }, { "a", "b" }, { "b", "b" } } })
  test.equal({ mutual.beta1, mutual.edges, mutual.cycles }, { 0, 1, { { "a", "b" }, { "b" } } })
  test.equal(topology.analyze({ nodes = {}, edges = {} }).components, 0)
end)

test.case("a parsed SNO shows its conflict", function()
  local sno =
    validate.sno("CLAIM[c1]: h\nCLAIM[c2]: a\nCLAIM[c3]: b\nRELATION: c2 supports c1\nRELATION: c3 refutes c1")
  local found = topology.analyze({ nodes = sno.claims, edges = sno.relations })
  test.equal({ found.polarity_conflict, found.conflicts }, { true, { "c1" } })
end)

test.case("cycles are capped, and a long one is no trouble", function()
  local complete, ring = {}, {}
  for from = 1, 60 do
    for to = 1, 60 do
      table.insert(complete, from ~= to and { from, to } or nil)
    end
  end
  local dense = topology.analyze({ edges = complete })
  test.equal({ #dense.cycles, dense.cycles_truncated, dense.beta1 }, { 100, true, 1711 })
  for node = 1, 50000 do
    ring[node] = { node, node % 50000 + 1 }
  end
  local long = topology.analyze({ edges = ring }, { max_cycles = 1 })
  test.equal({ #long.cycles[1], long.cycles_truncated }, { 50000, false })
end)

test.case("an edge to an unknown node is an error", function()
  test.raises('edge 1 names "z"', topology.analyze, { nodes = { "a" }, edges = { { "a", "z" } } })
  test.raises("did you mean 'edges'?", topology.analyze, { edge = {} })
end)
