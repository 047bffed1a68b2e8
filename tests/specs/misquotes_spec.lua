local misquotes, quoting = require("claims.sno.misquotes"), require("claims.quoting")
local test = require("warrant.test")

local CUT, NEGATED, NUMBER = "leaves out words that deny or doubt it", "drops or adds a negation", "changes a number"

---What the rules that ask no model say of evidence, against a document of one sentence.
local function verdict(sentence, evidence)
  local document = { id = "1", title = "", sentences = { sentence } }
  for _, part in ipairs(quoting.pieces(evidence, document)) do
    local how = misquotes.find(part, document, { { index = 0, text = sentence } })
    if how then
      return how
    end
  end
  return quoting.is_quoted(evidence, document) and "quote" or "rewording"
end

local function expect(cases)
  for _, case in ipairs(cases) do
    test.equal({ case[1], case[2], verdict(case[1], case[2]) }, case)
  end
end

test.case("a part of a sentence is no quote if the rest denies or doubts it", function()
  expect({
    { "There is no evidence that salt melts ice.", "Salt melts ice.", CUT },
    { "It isn’t true that, in winter, salt melts ice.", "salt melts ice", CUT },
    { "Salt did not melt the ice or warm the road.", "warm the road", CUT },
    { "Salt did not (P = 0.3, n = 4) melt the ice.", "melt the ice", CUT },
    { "Salt failed to melt the ice.", "melt the ice", CUT },
    { "We asked whether salt melts ice.", "Salt melts ice.", CUT },
    { "We hypothesized that salt melts ice.", "Salt melts ice.", CUT },
    { "The idea that salt melts ice in winter was rejected.", "Salt melts ice.", CUT },
    { "An effect of salt was not found.", "An effect of salt", CUT },
    { "Salt melted the ice in none of the trials.", "Salt melted the ice.", CUT },
    { "Non-smokers lived longer.", "Smokers lived longer.", CUT },
    { "Can salt melt ice?", "salt melt ice", CUT },
  })
end)

test.case("a part that the rest leaves standing is a quote", function()
  expect({
    { "Salt did not melt the ice.", '"Salt did not melt the ice."', "quote" },
    { "We found that salt melts ice.", "Salt melts ice.", "quote" },
    { "Sand did not help, but salt melted the ice.", "Salt melted the ice.", "quote" },
    { "Salt melted the ice, but not the snow.", "Salt melted the ice.", "quote" },
    { "Salt melted the ice without harm to plants.", "Salt melted the ice.", "quote" },
    { "On roads with no traffic, salt melted the ice.", "Salt melted the ice.", "quote" },
    { "Salt not only melts ice but also rusts cars.", "melts ice", "quote" },
    { "Salt melted the ice on roads that were not swept.", "Salt melted the ice.", "quote" },
  })
end)

test.case("a near-quote keeps its sentence's negations and numbers", function()
  expect({
    { "Salt did not melt the ice.", "Salt did melt the ice.", NEGATED },
    { "Salt did not melt the ice or warm the road.", "Salt melted the ice.", NEGATED },
    { "Salt melted the ice.", "Salt never melted the ice.", NEGATED },
    { "Salt had no effect on the ice.", "Salt had an effect on the ice.", NEGATED },
    { "Salt did not melt ice and sand did not stick.", "Salt did not melt ice and sand did stick.", NEGATED },
    { "Salt melted ice but did not melt snow.", "Salt melted snow.", NEGATED },
    { "Salt melted ice by day but did not melt ice.", "Salt melted ice by day but did melt ice.", NEGATED },
    { "Salt melted 40% of the ice.", "Salt melted 60% of the ice.", NUMBER },
    { "Salt melted the ice in four hours.", "Salt melted the ice in nine hours.", NUMBER },
    { "Salt melted the ice in 4 hours.", "Salt melted the ice in four hours.", "rewording" },
    { "Salt melted ice but not snow in towns.", "In towns salt melted ice.", "rewording" },
    { "Melting was not related to salt.", "Salt was not related to melting.", "rewording" },
    { "Neither salt nor sand melted the ice.", "Sand did not melt the ice.", "rewording" },
    { "The roads did not differ in ice.", "The roads were alike in ice.", "rewording" },
  })
end)

test.case("any run of a sentence's words is found, and the whole sentence is always a fair quote", function()
  local words =
    { "not", "no", "that", "whether", "salt", "glaçon", "氷", "but", "(", ")", "%", "4,000", ";", "isn't" }
  math.randomseed(20)
  for _ = 1, 300 do
    local chosen = { "Salt" }
    for position = 2, math.random(2, 400) do
      chosen[position] = words[math.random(#words)]
    end
    local sentence = table.concat(chosen, " ")
    test.equal({ sentence, verdict(sentence, sentence) }, { sentence, "quote" })
    local first = math.random(#chosen)
    local part = table.concat(chosen, " ", first, math.random(first, #chosen))
    local said = verdict(sentence, part)
    assert(said == "quote" or said == CUT, part .. ": " .. said)
  end
end)
