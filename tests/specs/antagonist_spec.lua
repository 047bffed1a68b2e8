local fit = require("claims.antagonist.calibration.fit")
local saving = require("claims.antagonist.calibration.saving")
local antagonist, json = require("claims.antagonist"), require("warrant.json")
local changed_number = require("claims.rules.calibrated.changed_number")
local numbers, sno_text = require("claims.numbers"), require("claims.sno.sno_text")
local test, validate = require("warrant.test"), require("warrant.validate")

local DOCUMENT = {
  id = "1",
  title = "IL-6 in 2010",
  sentences = { "We treated 1,200 mice with 4 mg.", "Deaths fell by 41.3% in males and 12% in females." },
}

local function severity(hypothesis, evidence, document)
  local sno =
    validate.sno(sno_text.from_evidence(hypothesis, { { document = "1", text = evidence, label = "supports" } }))
  local issue = changed_number({}, sno, { document or DOCUMENT })
  return issue and issue.severity or "none"
end

test.case("a number is changed unless it is the same, rounded or spelt otherwise", function()
  for evidence, expected in pairs({
    ["Deaths fell by 41.3% in males and 12% in females."] = "none",
    ["Deaths fell by 41% in males."] = "none",
    ["We treated 1200 mice with 4 mg."] = "none",
    ["Of 1,200 mice, deaths in males fell by 41.3 percent."] = "none",
    ["We treated 1,200 mice with 12 mg."] = "HIGH",
    ["Deaths fell by 12% in males and 41.3% in females."] = "HIGH",
    ["In males, deaths fell by 14%."] = "HIGH",
    ["Seven planets orbit within 99 light years."] = "none",
  }) do
    test.equal({ evidence, severity("It works.", evidence) }, { evidence, expected })
  end
  test.equal(severity("Deaths fell by 60%.", DOCUMENT.sentences[2]), "MEDIUM")
  test.equal(severity("In 1999 deaths with p53 fell by 41%.", DOCUMENT.sentences[2]), "none")
end)

test.case("a bare or raised point and a number in words are the same number, and another is still caught", function()
  local sentences = {
    "The hazard ratio was 0.75 (P < .05) in the end.",
    "We fed twelve rats and two hundred and forty-one mice.",
    "The odds were 1·25 in two groups of 5 dogs.",
  }
  local document = { id = "1", title = "", sentences = sentences }
  for evidence, expected in pairs({
    ["The hazard ratio was .75 (P < 0.05) in the end."] = "none",
    ["The hazard ratio was .57 (P < 0.05) in the end."] = "HIGH",
    ["The hazard ratio was .05 (P < 0.75) in the end."] = "HIGH",
    ["We fed 12 rats and 241 mice."] = "none",
    ["We fed 13 rats and 241 mice."] = "HIGH",
    ["We fed 12 rats and 40 mice."] = "HIGH",
    ["The odds were 1.25 in two groups of 5 dogs."] = "none",
    ["The odds were 1·25 in two groups of 2 dogs."] = "HIGH",
  }) do
    test.equal({ evidence, severity("It works.", evidence, document) }, { evidence, expected })
  end
  test.equal(severity("It took 12 dogs.", sentences[3], document), "none")
  test.equal(numbers.find("It fell.75 mice died.")[1].value, 75)
  test.equal(
    require("claims.number_words").values("One two, twenty. Five and six; a dozen; three thousand and ten of ninety"),
    { 1, 2, 20, 5, 6, 12, 3, 3010, 90 }
  )
end)

test.case("evidence must cite a document, or be supported by some that does", function()
  local rule = require("claims.rules.calibrated.uncited_evidence")
  local claims = "CLAIM[c1]: a\nCLAIM[c2] (Document 1): b\nCLAIM[c3]: c\nCLAIM[c4]: d\nRELATION: "
  for relations, expected in pairs({
    ["c2 supports c1"] = "none",
    ["c3 contrasts c1"] = "none",
    ["c4 supports c1,c3 supports c4,c2 supports c3"] = "none",
    ["c2 supports c1,c3 supports c1"] = "c3",
    ["c3 refutes c1"] = "c3",
    ["c2 refutes c3,c3 supports c1"] = "c3",
    ["c4 supports c3,c3 supports c4,c3 supports c1"] = "c4",
  }) do
    local issue = rule({}, validate.sno(claims .. relations:gsub(",", "\nRELATION: ")))
    test.equal({ relations, issue and issue.details.quotes[1].source or "none" }, { relations, expected })
  end
end)

test.case("a rule gives one issue, nil or null, and is named if it does not", function()
  local function findings(result)
    local function check()
      return result
    end
    return antagonist.findings({}, { { name = "mine", check = check } }, {})
  end
  test.equal({ findings(json.null) }, { {}, { mine = true } })
  for _, wrong in ipairs({ { { severity = "LOW" } }, {}, true, { score = 0 / 0 } }) do
    test.raises("the rule mine must return", findings, wrong)
  end
end)

test.case("any text gives numbers that stand where they say", function()
  local pieces = { "1", "23", ",", ".", "000", " ", "%", "a", "-", "é", "·" }
  for _ = 1, 2000 do
    local parts = {}
    for position = 1, math.random(8) do
      parts[position] = pieces[math.random(#pieces)]
    end
    local content = table.concat(parts)
    for _, number in ipairs(numbers.find(content)) do
      test.equal(content:sub(number.first, number.first + #number.written - 1), number.written)
      assert(numbers.is_among(number, { number }), content)
    end
  end
end)

local function examples(sound, faulty)
  local all = {}
  for is_faulty, scores in pairs({ [false] = sound, [true] = faulty }) do
    for position = 1, 20 do
      local finding = { rule = "r", severity = "MEDIUM", score = scores(position) }
      table.insert(
        all,
        { kind = tostring(is_faulty), is_faulty = is_faulty, group = "g" .. position, findings = { finding } }
      )
    end
  end
  return all
end

local function from(start, step)
  return function(position)
    return start + position * (step or 1)
  end
end

test.case("the fit separates what it can, and keeps within its allowance", function()
  test.equal(
    { fit.thresholds(examples(from(0), from(30)), { other = 7 }, 0.1) },
    { { r = 25.5, other = 7 }, { r = true }, { recalls = {} } }
  )
  local overlapping = examples(from(0), function(position)
    return 15 + position / 4.1
  end)
  assert(fit.thresholds(overlapping, {}, 0.3).r < 15.3)
  assert(fit.thresholds(overlapping, {}, 0.1).r >= 18)
  test.equal(
    { fit.thresholds({ table.unpack(overlapping, 1, 25) }, { r = 3 }, 0.1) },
    { { r = 3 }, {}, { recalls = {} } }
  )
end)

test.case("the fit tells what it did not reach", function()
  local all = examples(from(0), from(-30))
  for _, example in ipairs(all) do
    example.findings[2] = example.group == "g1" and { rule = "unscored", severity = "HIGH" } or nil
  end
  local _, _, misses = fit.thresholds(all, {}, 0.01)
  test.equal(misses, { sound_rate = 0.05, recalls = { { fault = "true", recall = 0.05, wanted = 0.975 } } })
end)

test.case("a rule that gains nothing is put halfway to the top of its scale", function()
  test.near(fit.thresholds(examples(from(0, 3e-5), from(0, 1e-5)), {}, 0.1).r, 0.5003)
  test.near(fit.thresholds(examples(from(10), from(0)), {}, 0.1).r, 44.5)
end)

test.case("nothing is cross-validated unless each fold fits all that the whole does", function()
  local all, barely = examples(from(0), from(30)), {}
  for _, example in ipairs(all) do
    barely[#barely + 1] = tonumber(example.group:sub(2)) <= fit.fewest_scores and example or nil
  end
  assert(assert(fit.cross_validated(all, { r = 99 }, 0.1))("g1").r < 31)
  test.equal(select(2, fit.thresholds(barely, { r = 99 }, 0.1)), { r = true })
  test.equal(fit.cross_validated(barely, { r = 99 }, 0.1), nil)
  test.equal(fit.cross_validated({}, { r = 99 }, 0.1), nil)
end)

test.case("a thresholds file reads back exactly, whatever its names", function()
  local thresholds = { nli = 'a"b', claims_sha256 = "", rules = { ["end"] = 0.1 + 0.2, ["my-rule"] = -2, a_b = 1e-9 } }
  test.equal(load(saving.text(thresholds, {}))(), thresholds)
end)
