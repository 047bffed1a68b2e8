local cluster, test = require("warrant.cluster"), require("warrant.test")

test.case("TF-IDF follows its formula, with pairs and without stopwords", function()
  local terms = cluster.tfidf({ "Red the fish red", "fish" }, { stopwords = { "the" } }):terms({ 1 })
  local rare = math.log(3 / 2) + 1
  test.equal({ #terms, terms[1].term, terms[2].term, terms[4].term }, { 4, "red", "fish red", "fish" })
  test.near(terms[1].weight, 2 * rare / math.sqrt(6 * rare ^ 2 + 1))
  test.equal(cluster.tfidf({ "a b", "a c" }, { min_texts = 2 }):terms({ 1, 2 }), { { term = "a", weight = 1 } })
end)

test.case("k-means finds plain clusters, largest and most central first", function()
  local found = cluster.kmeans({ { 0, 0 }, { 10, 10 }, { 0, 2 }, { 10, 12 }, { 0, 1 } }, 2)
  test.equal(found.clusters, { { 5, 1, 3 }, { 2, 4 } })
  test.near(found.inertia, 4)
end)

test.case("a seed decides the clusters, and none is empty", function()
  local points = {}
  for position = 1, 200 do
    points[position] = { math.random(), math.random() }
  end
  local function clusters(seed)
    return cluster.kmeans(points, 12, { seed = seed, starts = 1 })
  end
  test.equal(clusters(1), clusters(1))
  assert(clusters(1).inertia ~= clusters(2).inertia)
  test.equal(cluster.kmeans(cluster.tfidf({ "a b", "a b", "c", "" }), 30).clusters, { { 1, 2 }, { 3 }, { 4 } })
  test.equal(cluster.kmeans({}, 3).clusters, {})
end)
