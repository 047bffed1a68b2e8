local json, template, test = require("warrant.json"), require("warrant.template"), require("warrant.test")

local VALUES = { passage = "It {rains}.", rains = "no", n = 3, is_wet = false, gone = json.null }

for form, expected in pairs({
  ["{passage} {n} {is_wet}\n\n"] = "It {rains}. 3 false",
  ['{"count": {n}, "inner": {"a": {}}}'] = '{"count": 3, "inner": {"a": {}}}',
  ["Keep \\{n} and \\{word}."] = "Keep {n} and {word}.",
  ["{{n}} \\boxed{{n}} file_{n} a\\n{n}"] = "{3} \\boxed{3} file_3 a\\n3",
}) do
  test.case("fills " .. json.encode(form), function()
    test.equal(template.fill(form, VALUES), expected)
  end)
end

for _, form in ipairs({
  "\\boxed{passage} \\frac{a}{n} \\sqrt[3]{x} x^{k} y_{i} \\{a\\}",
  "One of {yes, no}, {your own words}, a{2}, {{word}}, {n: {a: 1}}",
}) do
  test.case("keeps " .. form, function()
    test.equal(template.fill(form, VALUES), form)
  end)
end

for form, message in pairs({
  ["{pasage}"] = "no value for {pasage}; did you mean {passage}?",
  ["{n}{Passage}"] = "did you mean {passage}?",
  ["{ passage }"] = "did you mean {passage}?",
  ["{{pasage}}"] = "did you mean {passage}?",
  ["{is wet}"] = "did you mean {is_wet}?",
  ["{n:.2f}"] = "did you mean {n}?",
  ["{topic}"] = "the values are: gone, is_wet, n, passage, rains. To keep the braces, write \\{topic}",
  ["{passage) and {n}"] = "{passage is not closed",
  ["{gone}"] = "{gone} must be text, a number or a boolean, not null",
}) do
  test.case("refuses " .. form, function()
    test.raises(message, template.fill, form, VALUES)
  end)
end
