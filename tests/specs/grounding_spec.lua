local accuracy = require("claims.check.accuracy")
local calibration = require("claims.judge.calibration")
local checker = require("claims.judge.checker")
local grounding = require("warrant.grounding")
local judge = require("claims.judge")
local lists = require("claims.lists")
local python_list = require("claims.datasets.python_list")
local search = require("warrant.search")
local sources = require("claims.sources")
local statements = require("claims.statements")
local test = require("warrant.test")
local text = require("warrant.text")
local verdict = require("claims.verdict")

local function claims_of(content, question)
  return lists.pluck(statements.of(content, question), "claim")
end

test.case("sentences that assert nothing are not checked", function()
  local empty = {
    "Sure!",
    "Here is a summary:",
    "Based on the given passages, here are the steps to follow:",
    "# Results\n\n(Passage 1)",
    "I hope this helps!",
    "Let me know if you have any other questions.",
    "Unable to answer based on given passages.",
    "However, the passages do not mention its price.",
    "I don’t know.",
    "What else could it be?",
    "(Passage 2)",
    "```lua\nprint(1)\n```",
    "---",
  }
  for _, content in ipairs(empty) do
    test.equal({ content, claims_of(content) }, { content, {} })
  end
  local asserting = {
    "The drug was banned in 1998 for three reasons:",
    "The passages do not mention a price, but it costs $40.",
    "The data do not support a link between coffee and cancer.",
    "Thanks to the vaccine cases fell by half.",
    "Vitamin C is known to help wounds heal.",
    "Insulin is used to help control blood sugar.",
    "The study did not find an effect.",
    "The data plan does not include roaming.",
    "There is no data cap on the basic plan.",
    "Open source software does not provide a warranty.",
    "The text editor does not include a spell checker.",
    "Your refund of $500 was approved so let me know if it is late.",
    "I can help you get a full refund within 90 days.",
    "I don't know the date but the fee is 500.",
    "The witness was unable to answer the questions of the judge.",
    "The article denies that vaccines are safe.",
    "The range is [1, 10].",
    "The plan is cheap (data 50 GB included).",
    "Article 99 states that it is so.",
    "According to WHO data from 2023, cases fell.",
    "The museum was founded in 1850 and its exhibits include:",
    "桥于1932年开通。",
  }
  for _, content in ipairs(asserting) do
    test.equal(claims_of(content), { content })
  end
end)

test.case("a sentence is reworded so that it stands alone", function()
  test.equal(claims_of("According to passage 2, **zinc** does not help [3]."), { "Zinc does not help." })
  test.equal(claims_of("Marie Curie won two prizes. She was born in Warsaw. Her notebooks are radioactive."), {
    "Marie Curie won two prizes.",
    "Marie Curie was born in Warsaw.",
    "Marie Curie's notebooks are radioactive.",
  })
  test.equal(claims_of("The cafe offers soup. It has a garden.")[2], "The cafe has a garden.")
  test.equal(claims_of("The cafe offers soup. It is wise to book.")[2], "It is wise to book.")
  test.equal(claims_of("Customers praised the cafe. It has a garden.")[2], "It has a garden.")
  test.equal(
    claims_of("Symptoms include:\n- Fever\n- A dry cough"),
    { "Symptoms include: Fever", "Symptoms include: A dry cough" }
  )
  test.equal(claims_of("| Tent | Weight |\n|---|---|\n| Ridge | 2 kg |"), { "Tent: Ridge; Weight: 2 kg." })
  for _, unsure in ipairs({
    "Marie Curie married Pierre Curie. He died.",
    "Google acquired YouTube. It grew.",
    "Ann Lee married a chemist. He died.",
  }) do
    test.equal(claims_of(unsure)[2], unsure:match("%. (.*)"))
  end
  test.equal(claims_of("Blue Cafe is a bar at 5 Elm St in Cork. It has a garden.")[2], "Blue Cafe has a garden.")
  test.equal(claims_of("Certainly.", "Safe?"), { 'The answer to "Safe?" is: Certainly.' })
  test.equal(claims_of("Sure! Yes.", "Safe?"), { 'The answer to "Safe?" is: Yes.' })
  test.equal(claims_of("**Tickets cost $50**\n\nIt opens daily.")[1], "Tickets cost $50")
  test.equal(claims_of("Tickets | $50\nParking | $10"), { "Tickets | $50", "Parking | $10" })
  test.equal(claims_of("```markdown\nIt is red.\n```"), { "It is red." })
  test.equal(
    claims_of("Never take it with:\n- a glass of milk or any other dairy drink"),
    { "Never take it with: a glass of milk or any other dairy drink" }
  )
  test.equal(claims_of("**Paris**"), { "Paris" })
  test.equal(claims_of("```\nThis fence is never closed."), { "This fence is never closed." })
  test.equal(claims_of("Paris.", "Where is it?"), { 'The answer to "Where is it?" is: Paris.' })
end)

test.case("spans count characters, stay in order, and leave out no word", function()
  local pieces = {
    "é",
    "漢字",
    "Ab cd.",
    " ",
    "\n",
    "\r\n",
    "\n\n",
    "- ",
    "1. ",
    "# ",
    "|",
    "\t",
    ":",
    "😀",
    "It is",
    "```",
    "\u{A0}",
  }
  for _ = 1, 2000 do
    local parts = {}
    for position = 1, math.random(14) do
      parts[position] = pieces[math.random(#pieces)]
    end
    local content, stop, kept = table.concat(parts), 0, {}
    for _, found in ipairs(statements.of(content)) do
      test.equal(
        { content, text.span(content, found.start, found.length), found.start >= stop },
        { content, found.text, true }
      )
      stop, kept[#kept + 1] = found.start + found.length, found.text
    end
    local _, written = content:gsub("漢字", "")
    test.equal({ content, select(2, table.concat(kept):gsub("漢字", "")) }, { content, written })
    sources.sentences(content)
  end
end)

test.case("tables, lists and JSON become sentences that stand alone", function()
  test.equal(sources.sentences("Name\tAge\nAnn\t31"), { "Name Age", "Name: Ann; Age: 31." })
  test.equal(sources.sentences("Side effects:\n* nausea"), { "Side effects:", "Side effects: nausea" })
  test.equal(
    sources.sentences('{"name": "Quay", "tags": ["a", "b"], "extras": {"freeParking": null, "has_wifi": false}}'),
    { "name: Quay; tags: a, b.", "extras - free parking: unknown; has wifi: no." }
  )
  test.equal(sources.sentences("[1] is not JSON."), { "[1] is not JSON." })
  test.equal(grounding.document({ price = 3, text = "Good" }).sentences, { "price: 3; text: Good." })
  test.equal(grounding.document({ price = 3 }).sentences, { "price: 3." })
  for _, sentence in ipairs(sources.sentences(("word "):rep(1000) .. ("漢"):rep(2000))) do
    assert(#sentence <= 2 * sources.longest_sentence and utf8.len(sentence))
  end
end)

test.case("quantities are spelt alike, and those that differ are counted", function()
  local function pair(premise, claim)
    return { checker.pair(premise, claim) }
  end
  test.equal(pair("It weighs 1,800 g.", "It weighs 1.8 kg."), { "It weighs 1,800 g.", "It weighs 1,800 g.", 0 })
  test.equal(pair("They sold 1,200,000.", "They sold 1.2 million.")[2], "They sold 1,200,000.")
  test.equal(pair("Take 5 mg.", "Take 5 g."), { "Take 5 mg.", "Take 5 g.", 1 })
  test.equal(pair("It took 35 minutes.", "It took 1 hour.")[3], 1)
  test.equal(pair("Take 5 to 10 mg.", "Take 5 mg.")[3], 0)
  test.equal(pair("It works.", "It works [3, 7] (Lee et al., 2015).")[3], 0)
  test.equal(pair("Twelve came.", "12 came.")[3], 0)
  test.equal(pair("Open 9:0-17:30.", "It shuts at 5:30 pm."), { "Open 9 am to 5:30 pm.", "It shuts at 5:30 pm.", 0 })
  for _, apart in ipairs({
    { "It covers 1000 m2.", "It covers 1 km2." },
    { "It weighs 1,910 g.", "It weighs more than 2 kg." },
    { "Take 5000 mg.", "It has 5G." },
    { "It is 500 cm.", "It cost $5m." },
    { "Open 9:00-5:00.", "It shuts at 5 pm." },
    { "Open 1:00-5:00 pm.", "It shuts at 5 pm." },
  }) do
    test.equal({ table.unpack(pair(apart[1], apart[2]), 1, 2) }, apart)
  end
  test.equal(pair("With 6:39 left.", "It ended at 9 pm."), { "With 6:39 left.", "It ended at 9 pm.", 1 })
end)

test.case("a calibration recovers the weights that made the labels", function()
  local rows = {}
  for position = 1, 4000 do
    local odds, missing = 12 * math.random() - 6, math.random(0, 5)
    local raw, truth = 1 / (1 + math.exp(-odds)), 1 / (1 + math.exp(-(1 + 0.5 * odds - math.log(1 + missing))))
    local signals = { scores = { entailment = raw }, missing_words = missing, missing_numbers = 0, missing_names = 0 }
    rows[position] = { signals = signals, label = math.random() < truth and "supported" or "unsupported", weight = 1 }
  end
  local fitted = calibration.fit(rows, calibration.none).support
  test.near(fitted.bias, 1, 0.2)
  test.near(fitted.log_odds, 0.5, 0.1)
  test.near(fitted.missing_words, -1, 0.2)
end)

test.case("measures of a judge", function()
  local rows = {
    { said = true, probability = 0.95, gold = true },
    { said = true, probability = 1, gold = false },
    { said = false, probability = 0.2, gold = false },
  }
  test.equal(accuracy.balanced(rows), 0.75)
  test.near(accuracy.calibration_error(rows), (0.95 + 0.2) / 3, 1e-9)
  test.equal(accuracy.balanced({ rows[1] }), nil)
end)

test.case("the thresholds that users edit are the shipped checker's", function()
  local shipped = checker.settings(judge.shipped).thresholds
  test.equal(
    { verdict.support_threshold, verdict.in_text_threshold, verdict.contradict_threshold },
    { shipped.support, shipped.in_text, shipped.contradict }
  )
  test.equal(require("claims.thresholds").nli, judge.shipped)
end)

test.case("a list that Python printed is read, and nothing else", function()
  test.equal(python_list([==[['It\'s\n', "b, 'c'" '\xe9\u6f22']]==]), { "It's\n", "b, 'c'", "é漢" })
  for _, other in ipairs({ "['open", "['a'] and more", "[1] A reference", "plain", "['a\\" }) do
    test.equal(python_list(other), nil)
  end
end)

test.case("rankings are merged by their reciprocal ranks", function()
  local merged = search.merge({ { { index = 3 }, { index = 1 } }, { { index = 1 } } }, 0)
  test.equal(merged, { { index = 1, score = 1.5 }, { index = 3, score = 1 } })
end)

test.case("a mistyped option is refused", function()
  test.raises("did you mean 'judge'", grounding.check, "a", "b", { jugde = "x" })
end)
