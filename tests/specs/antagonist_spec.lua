local file, fit = require("claims.calibration.file"), require("claims.calibration.fit")
local changed_number = require("claims.rules.calibrated.changed_number")
local numbers, tasks = require("claims.numbers"), require("claims.tasks")
local test, validate = require("warrant.test"), require("warrant.validate")

local DOCUMENT = {
  id = "1",
  title = "IL-6 in 2010",
  sentences = { "We treated 1,200 mice with 4 mg.", "Deaths fell by 41.3% in males and 12% in females." },
}

local function severity(hypothesis, evidence)
  local sno = validate.sno(tasks.sno(hypothesis, { { document = "1", text = evidence, label = "supports" } }))
  local issue = changed_number({}, sno, { DOCUMENT })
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

test.case("any text gives numbers that stand where they say", function()
  local pieces = { "1", "23", ",", ".", "000", " ", "%", "a", "-", "é" }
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

test.case("the fit separates what it can, and keeps within its allowance", function()
  local function from(start)
    return function(position)
      return start + position
    end
  end
  test.equal(
    { fit.thresholds(examples(from(0), from(30)), { other = 7 }, 0.1) },
    { { r = 25.5, other = 7 }, { r = true } }
  )
  local overlapping = examples(from(0), function(position)
    return 15 + position / 4.1
  end)
  assert(fit.thresholds(overlapping, {}, 0.3).r < 15.3)
  assert(fit.thresholds(overlapping, {}, 0.1).r >= 18)
  test.equal({ fit.thresholds({ table.unpack(overlapping, 1, 25) }, { r = 3 }, 0.1) }, { { r = 3 }, {} })
end)

test.case("a thresholds file reads back exactly, whatever its names", function()
  local thresholds = { nli = 'a"b', claims_sha256 = "", rules = { ["end"] = 0.1 + 0.2, ["my-rule"] = -2, a_b = 1e-9 } }
  test.equal(load(file.text(thresholds, {}))(), thresholds)
end)
