local fs, json, jsonl = require("warrant.fs"), require("warrant.json"), require("warrant.jsonl")
local test = require("warrant.test")

test.case("a round trip keeps [], {}, null, floats and 64-bit integers", function()
  local text = '{"a":[],"b":{},"c":null,"d":9223372036854775807,"e":[null,{}],"f":1.0,"g":0.1,"h":"é\\n"}'
  test.equal(json.encode(json.decode(text)), text)
end)

test.case("keys come out sorted", function()
  test.equal(json.encode({ b = 1, a = { d = 1, c = 2 } }), '{"a":{"c":2,"d":1},"b":1}')
end)

test.case("marks settle what a table is", function()
  test.equal(json.encode({ {}, json.array(), json.object(), json.object({ [7] = "x" }) }), '[[],[],{},{"7":"x"}]')
  test.equal({ json.type(json.decode("{}")), json.type({}), json.type(json.null) }, { "object", "array", "null" })
end)

test.case("what JSON cannot hold is refused with its path", function()
  local loop = {}
  loop.self = loop
  test.raises("mixes list items and named keys (at a[2])", json.encode, { a = { 1, { 1, x = 2 } } })
  test.raises("a list has gaps", json.encode, { [1] = 1, [3] = 3 })
  test.raises("a list has gaps", json.encode, { [0] = 1, [2] = 3 })
  test.raises("cannot hold NaN (at p)", json.encode, { p = 0 / 0 })
  test.raises("cannot hold a function", json.encode, { print })
  test.raises("contains itself", json.encode, loop)
  test.raises("not valid UTF-8", json.encode, "\xff")
  test.raises("not valid JSON", json.decode, "{} {}")
  test.raises("recursion limit", json.decode, ("["):rep(100000))
end)

test.case("random values survive a round trip", function()
  local function value(depth)
    local kind = math.random(depth > 3 and 5 or 7)
    if kind <= 5 then
      local character = utf8.char(math.random(0, 0xD7FF))
      return ({ math.random(0), math.random() * 10.0 ^ math.random(-300, 300), character, false, json.null })[kind]
    end
    local container = kind == 6 and {} or json.object()
    for position = 1, math.random(0, 4) do
      container[kind == 6 and position or utf8.char(math.random(0, 0x2FF))] = value(depth + 1)
    end
    return container
  end
  for _ = 1, 500 do
    local original = value(1)
    test.equal(json.decode(json.encode(original)), original)
  end
end)

test.case("rows come with their lines, however the file was saved", function()
  local plain = '{"a":1}\r\n\r\n  \n{"a":"x"}'
  for _, saved in ipairs({ plain, "\xEF\xBB\xBF" .. plain, "\xFF\xFE" .. plain:gsub(".", "%0\0") }) do
    fs.write("rows.jsonl", saved)
    local found = {}
    for row, line in jsonl.rows("rows.jsonl") do
      found[line] = row.a
    end
    test.equal(found, { [1] = 1, [4] = "x" })
  end
end)

test.case("a broken line is named", function()
  for content, message in pairs({
    ['{"a":1}\n\n{"é":}\n'] = "bad.jsonl:3: not valid JSON: expected value (column 6)",
    ['{"a":"caf\xE9"}\n'] = "bad.jsonl:1: the line is not UTF-8",
    ['[\n{"a":1}\n]\n'] = "bad.jsonl:1: JSON spread over several lines",
    ['{"a":1}\r{"a":2}\r'] = "bad.jsonl:1: lines end in a bare carriage return",
    ['{"a":1}\n{"a"'] = "bad.jsonl:2: not valid JSON: the line ends in an object",
  }) do
    fs.write("bad.jsonl", content)
    test.raises(message, jsonl.read, "bad.jsonl")
  end
  test.raises("cannot read absent.jsonl: No such file", jsonl.rows, "absent.jsonl")
end)

test.case("a half-written last line is dropped on resume", function()
  fs.write("log.jsonl", '{"n":1}\n{"n":')
  test.equal(jsonl.read("log.jsonl", { resume = true }), { { n = 1 } })
  jsonl.append("log.jsonl", { n = 2 })
  test.equal(fs.read("log.jsonl"), '{"n":1}\n{"n":2}\n')
end)

test.case("a write can read its own file, and a failed one leaves it whole", function()
  test.equal(jsonl.write("deep/out.jsonl", { { n = 1 }, { n = 2 } }), 2)
  test.equal(jsonl.write("deep/out.jsonl", jsonl.rows("deep/out.jsonl")), 2)
  test.raises("row 2: JSON cannot hold a function", jsonl.write, "deep/out.jsonl", { {}, { f = print } })
  test.equal(fs.read("deep/out.jsonl"), '{"n":1}\n{"n":2}\n')
  test.equal(fs.list("deep"), { "deep/out.jsonl" })
end)
