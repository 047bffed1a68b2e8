local jsonl, models, run = require("warrant.jsonl"), require("warrant.models"), require("warrant.run")
local fs, task, test = require("warrant.fs"), require("warrant.task"), require("warrant.test")

local NLI, EMBEDDER = "cross-encoder/nli-deberta-v3-xsmall", "sentence-transformers/all-MiniLM-L6-v2"

-- tests/peers/test_parity.py wrote these values from PyTorch and sentence-transformers.
local function reference(name)
  return jsonl.read(fs.join(fs.parent(arg[0]), "../fixtures", fs.name(name) .. ".jsonl"))
end

local function alone_and_batched(rows, call)
  local before = run.calls().computed
  local alone, batched = task.map(rows, call, { concurrency = 1 }), task.map(rows, call)
  assert(run.calls().computed - before == 2 * #rows, "this spec needs --no-cache")
  return alone, batched
end

for _, name in ipairs({ NLI, "cross-encoder/nli-MiniLM2-L6-H768" }) do
  test.case("slow: " .. name .. " agrees with PyTorch, whatever shares its batch", function()
    local rows = reference(name)
    local alone, batched = alone_and_batched(rows, function(row)
      return models.nli(name):score(row.premise, row.hypothesis)
    end)
    for position, row in ipairs(rows) do
      for _, label in ipairs({ "entailment", "neutral", "contradiction" }) do
        test.near(alone[position][label], row[label], 1e-3)
      end
      test.equal(alone[position].truncated, row.truncated)
    end
    test.equal(batched, alone)
  end)
end

test.case("slow: embeddings agree with sentence-transformers, whatever shares their batch", function()
  local rows, embedder = reference(EMBEDDER), models.embedder(EMBEDDER)
  local alone, batched = alone_and_batched(rows, function(row)
    return embedder:embed(row.text)
  end)
  test.equal(embedder:max_tokens(), 256)
  for position, row in ipairs(rows) do
    test.near(alone[position]:cosine(row.vector), 1, 1e-4)
    test.near(alone[position]:norm(), 1, 1e-5)
    test.equal(alone[position].truncated, embedder:count_tokens(row.text) > 256)
    test.equal(batched[position]:totable(), alone[position]:totable())
  end
end)

test.case("slow: identical calls in flight are computed once", function()
  local before = run.calls()
  task.map({ 1, 2, 3, 4 }, function()
    return models.embedder(EMBEDDER):embed("the same text")
  end)
  test.equal({ run.calls().computed - before.computed, run.calls().shared - before.shared }, { 1, 3 })
end)

test.case("constructors are cheap and give the same handle", function()
  assert(rawequal(models.nli("./not/there"), models.nli("./not/there", { precision = "f32", device = "auto" })))
  test.equal(models.nli(NLI).name, NLI)
end)

test.case("slow: mistakes are named", function()
  local nli = models.nli(NLI)
  test.raises("unknown option 'precison'; did you mean 'precision'?", models.nli, NLI, { precison = "f32" })
  test.raises("unknown precision 'int4'", models.nli, NLI, { precision = "int4" })
  test.raises("no CUDA support", models.nli, NLI, { device = "cuda:0" })
  test.raises("call it with a colon", nli.score, "a", "b")
  test.raises("bad argument #2 to score: expected a string, got nil", nli.score, nli, "a")
  test.raises("limited to 1 MiB", nli.score, nli, ("a "):rep(600000), "b")
  test.raises("./not/there: there is no such folder", nli.score, models.nli("./not/there"), "a", "b")
  test.raises("it is not an NLI model", nli.score, models.nli(EMBEDDER), "a", "b")
  local not_an_embedder = models.embedder(NLI)
  test.raises("not a sentence-transformers model", not_an_embedder.embed, not_an_embedder, "a")
end)
