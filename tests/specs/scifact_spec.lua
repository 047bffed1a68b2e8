local at_stake = require("claims.check.at_stake")
local scifact, test = require("claims.scifact"), require("warrant.test")

local gold = { a = { label = "SUPPORT", rationales = { { 0, 1 }, { 7 } } } }

local function tally(label, sentences, id)
  local counts = scifact.tally({ [id or "a"] = { label = label, sentences = sentences } }, gold)
  return { counts.abstract.label_only, counts.abstract.rationalized, counts.sentence.selection, counts.sentence.label }
end

test.case("a sentence counts only with its whole rationale", function()
  test.equal(tally("SUPPORT", { 1, 0 }), { 1, 1, 2, 2 })
  test.equal(tally("SUPPORT", { 1, 5 }), { 1, 0, 0, 0 })
  test.equal(tally("SUPPORT", { 1, 7 }), { 1, 1, 1, 1 })
end)

test.case("only the first three sentences rationalize an abstract", function()
  test.equal(tally("SUPPORT", { 2, 3, 4, 7 }), { 1, 0, 1, 1 })
end)

test.case("a wrong label keeps only the selection, and a wrong document nothing", function()
  test.equal(tally("CONTRADICT", { 7 }), { 0, 0, 1, 0 })
  test.equal(tally("SUPPORT", { 7 }, "b"), { 0, 0, 0, 0 })
end)

test.case("a claim that failed has missed its gold, and is wrong on each of its documents", function()
  local rows = {
    { gold = scifact.tally({ a = { label = "SUPPORT", sentences = { 7 } } }, gold) },
    { error = "timed out", at_stake = at_stake({ text = "", cited = {}, place = "", gold = gold }, 2) },
    { error = "timed out" },
  }
  local all = scifact.metrics()
  test.near(all.abstract_label_only_precision:over(rows).value, 1 / 3)
  test.near(all.abstract_label_only_recall:over(rows).value, 1 / 2)
  test.near(all.sentence_label_f1:over(rows).value, 2 / (1 + 3 + 6 + 3))
end)

test.case("metrics are micro-averages", function()
  local rows = {
    { gold = scifact.tally({ a = { label = "SUPPORT", sentences = { 7, 2 } } }, gold) },
    { gold = scifact.tally({}, gold) },
    {},
  }
  local all = scifact.metrics()
  test.near(all.abstract_label_only_f1:over(rows).value, 2 / 3)
  test.near(all.sentence_label_precision:over(rows).value, 1 / 2)
  test.near(all.sentence_label_recall:over(rows).value, 1 / 6)
  test.equal(all.sentence_selection_f1:over(rows).n, 2)
end)
