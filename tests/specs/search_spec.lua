local search, test = require("warrant.search"), require("warrant.test")

local function order(hits)
  local indices = {}
  for rank, hit in ipairs(hits) do
    indices[rank] = hit.index
  end
  return indices
end

test.case("BM25 follows its formula", function()
  local hits = search.bm25({ "cat cat dog", "dog", "bird fish" }):search("cat")
  test.equal(order(hits), { 1 })
  test.near(hits[1].score, math.log(1 + 2.5 / 1.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 3 / 2)))
end)

test.case("BM25 ignores case, stems, and keeps ties in order", function()
  local texts = { "Running CATS", "the dog", "a cat runs far away", "the dog", "" }
  test.equal(order(search.bm25(texts):search("cat run")), { 1, 3 })
  test.equal(order(search.bm25(texts):search("dog", 1)), { 2 })
  test.equal(order(search.bm25(texts, { stem = false }):search("cat")), { 3 })
  test.equal(search.bm25(texts, { stopwords = { "The" } }):search("the"), {})
  test.equal(search.bm25({}):search("cat"), {})
  test.raises("gaps or named keys", search.bm25, { "x", nil, "y" })
  test.raises("gaps or named keys", search.bm25, { a = "x" })
end)

test.case("vectors are ranked by cosine", function()
  local index = search.vectors({ { 10, 0 }, { 1, 1 }, { 0, 0 }, { -1, 0 } })
  local hits = index:search({ 2, 2 })
  test.equal({ order(hits), #index }, { { 2, 1, 4 }, 4 })
  test.near(hits[2].score, math.sqrt(0.5))
  test.raises("differ in length", index.search, index, { 1 })
end)

test.case("trigram vectors see spelling", function()
  local cat = search.trigrams("The  CAT sat on the mat")
  test.near(cat:cosine(search.trigrams("the cat sat on the mat")), 1)
  assert(
    cat:cosine(search.trigrams("a cat sat on a mat")) > 0.5 and cat:cosine(search.trigrams("quick brown fox")) < 0.3
  )
end)
