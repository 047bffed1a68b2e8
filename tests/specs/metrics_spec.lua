local json, metrics, test = require("warrant.json"), require("warrant.metrics"), require("warrant.test")

local rows = {
  { p = 0.9, said = true, gold = true },
  { p = 0.8, said = true, gold = false },
  { p = 0.8, said = true, gold = true },
  { p = 0.3, said = false, gold = true },
  { p = 0.2, said = false, gold = true },
  { p = 0.1, said = false, gold = false },
  { p = json.null, gold = true },
}

test.case("a share counts an unmeasured row as the worse outcome, and the others leave it out", function()
  test.near(metrics.precision("said", "gold"):over(rows).value, 2 / 3)
  test.near(metrics.recall("said", "gold"):over(rows).value, 2 / 5)
  test.near(metrics.f1("said", "gold"):over(rows).value, 4 / 8)
  test.near(metrics.auc("p", "gold"):over(rows).value, 5.5 / 8)
  test.equal({ metrics.mean("p"):over(rows).n, metrics.mean("gold"):over(rows).n }, { 6, 7 })
end)

test.case("what cannot be measured is nil, not zero", function()
  test.equal(metrics.mean("p", { better = "lower" }):over({}), { n = 0, lost = 0, better = "lower" })
  test.equal(metrics.precision("said", "gold"):over({ { said = false, gold = true } }).value, nil)
  test.equal(metrics.auc("p", "gold"):over({ rows[1], rows[3] }).value, nil)
  test.equal(metrics.bootstrap({ 0.3 }).low, nil)
  test.equal({ metrics.tvd({ a = 0 }, { a = 1 }), metrics.normalized_entropy({ a = 3 }) }, {})
  test.equal(metrics.cosine({ 0, 0 }, { 1, 0 }), nil)
end)

test.case("a perfect score on few rows is not certain", function()
  local all_right = metrics.bootstrap({ true, true, true, true, true })
  test.equal({ all_right.value, all_right.high, all_right.method }, { 1, 1, "wilson" })
  test.near(all_right.low, 0.565518, 1e-6)
  assert(metrics.auc("p", "gold"):over({ rows[1], rows[6] }).low < 0.5)
end)

test.case("groups widen an interval, and a seed fixes it", function()
  local copies = {}
  for position = 1, 400 do
    copies[position] = { paper = position % 10, score = { value = position % 10 } }
  end
  local mean = metrics.mean("score.value")
  local by_row, by_paper = mean:over(copies), mean:over(copies, { group = "paper" })
  test.near(by_row.high - by_row.low, 2 * 1.96 * math.sqrt(8.25 / 400), 0.05)
  -- Student's interval for ten values.
  test.near(by_paper.high - by_paper.low, 2 * 2.262 * math.sqrt(8.25 / 9), 0.3)
  test.equal(mean:over(copies), by_row)
  test.raises("group field 'papers'", mean.over, mean, copies, { group = "papers" })
end)

test.case("a custom statistic gets the resamples of the built-in one", function()
  local values = { 1.5, 2.5, 4, 8, 16 }
  local custom = metrics.bootstrap(values, function(sample)
    return (sample[1] + sample[2] + sample[3] + sample[4] + sample[5]) / 5
  end)
  test.equal(custom, metrics.bootstrap(values))
end)

test.case("a value of the wrong kind is an error", function()
  local f1 = metrics.f1("p", "gold")
  test.raises("row 1: expected true or false in 'p', got 0.9", f1.over, f1, rows)
  test.raises("row 2: expected a number or a boolean, got string", metrics.bootstrap, { 1, "2" })
  test.raises("'a' has the weight -1", metrics.tvd, { a = -1 }, { a = 1 })
  test.raises("the vectors differ in length: 2 and 1", metrics.cosine, { 1, 2 }, { 1 })
end)

test.case("distributions take counts or shares", function()
  local p, q = { a = 3, b = 1, c = 0 }, { a = 0.25, b = 0.25, d = 0.5 }
  test.near(metrics.tvd(p, q), 0.5)
  test.near(metrics.jsd(p, q), 1.5 - (0.8112781244591328 + 1.5) / 2)
  test.near(metrics.jsd({ a = 1 }, { b = 1 }), 1)
  test.near(metrics.normalized_entropy(p), 0.8112781244591328 / math.log(3, 2))
end)

test.case("Fisher-Rao weighs each dimension by its population variance", function()
  local variance = metrics.variance({ { 0, 5 }, { 4, 5 } })
  test.equal({ variance:totable(), #variance, variance[1], json.encode(variance) }, { { 4, 0 }, 2, 4, "[4.0,0.0]" })
  test.near(metrics.fisher_rao({ 0, 5 }, { 4, 5.001 }, variance), math.sqrt(16 / 4.000001 + 1), 1e-6)
end)

test.case("representation keeps its terms apart", function()
  local found = metrics.representation({ 3, 4 }, { { 2, 0 }, { 0, 1 } }, { 6, 8 })
  local share = 1 / (1 + math.exp(-2))
  local h = -(share * math.log(share, 2) + (1 - share) * math.log(1 - share, 2))
  test.near(found.h, h)
  test.near(found.mean_similarity, 0.7)
  test.near(found.b, 1.4 / math.sqrt(2) + h - 0.2)
  test.near(found.contamination_penalty, 0.3)
  local far = metrics.representation({ 3, 4 }, { { 2, 0 }, { 0, 1 } }, { -4, 3 })
  test.near(far.excess_gt_similarity, -0.7)
  test.equal(far.contamination_penalty, 0)
  test.equal(metrics.representation({ 1, 0 }, { { 1, 0 } }), {})
  test.near(metrics.representation({ 3, 4 }, { { 2, 0 }, { 0, 1 } }, nil, { temperature = 1e-4 }).h, 0)
  test.raises("above 0", metrics.representation, { 1 }, { { 1 } }, nil, { temperature = 0 })
end)

test.case("a count that happens to be 0 or 1 is no share, and equal resamples give no interval", function()
  test.equal(metrics.bootstrap({ 0, 0, 1, 0 }).method, "bootstrap")
  test.equal({ metrics.bootstrap({ 0, 0, 0 }).high, metrics.bootstrap({ 3, 3, 3 }).low }, {})
end)

local function labelled(counts, groups)
  local all = {}
  for label, count in ipairs(counts) do
    for _ = 1, count do
      table.insert(all, { label = tostring(label), group = groups and #all % groups })
    end
  end
  return all
end

test.case("a comparison has the distances, the enrichment and the labels that nobody listed", function()
  local compared =
    metrics.compare(labelled({ 30, 10, 0, 10 }), labelled({ 20, 20, 60 }), { labels = { "3", "2", "1" } })
  test.near(compared.tvd.value, 0.6)
  test.near(compared.jsd.value, metrics.jsd({ 30, 10, 0, 10 }, { 20, 20, 60 }))
  test.near(compared.entropy.value, metrics.normalized_entropy({ 30, 10, 0, 10 }))
  test.equal({ compared.labels[4].label, compared.labels[1].reference_count }, { "4", 60 })
  test.equal({ compared.labels[1].enrichment.value, compared.labels[4].enrichment.value }, {})
  test.near(compared.labels[3].enrichment.value, math.log(30.5 / 20.5) - math.log(20.5 / 80.5))
  assert(compared.tvd.low < 0.6 and compared.tvd.high > 0.6 and compared.noise.tvd < compared.noise.tvd_95)
  test.equal(metrics.compare(labelled({ 1, 1 }), {}).tvd.value, nil)
  test.equal(metrics.compare(labelled({ 9, 9 }, 1), labelled({ 5, 1 })).tvd.low, nil)
end)

test.case("the noise is what two samples of one distribution differ by", function()
  -- For two equal labels it is the mean of |N(0, 1/4n + 1/4m)|.
  local noise = metrics.compare(labelled({ 200 }), labelled({ 200, 200 })).noise
  assert(math.abs(noise.tvd / math.sqrt(2 / math.pi * (0.25 / 200 + 0.25 / 400)) - 1) < 0.06, noise.tvd)
end)
