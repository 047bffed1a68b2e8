local inspect, json, test = require("warrant.inspect"), require("warrant.json"), require("warrant.test")

test.case("values read as Lua, with sorted keys", function()
  local value = { "x\n", b = json.null, a = { 1.5, true }, ["two words"] = {}, [5] = "\xff" }
  value.self = value
  test.equal(
    inspect(value),
    '{ "x\\n", [5] = "\\255", a = { 1.5, true }, b = null, self = <cycle>, ["two words"] = {} }'
  )
end)

test.case("a long table is broken into lines and cut short", function()
  local long = {}
  for position = 1, 150 do
    long[position] = position
  end
  assert(inspect(long):find("^{\n  1,\n  2,\n.*  100,\n  %.%.%. 50 more,\n}$"))
end)

test.case("the assertions can fail", function()
  test.raises("expected { 1, 2 }, got { 1 }", test.equal, { 1 }, { 1, 2 })
  test.raises("expected 1 within 0.1, got nil", test.near, nil, 1, 0.1)
  test.equal(pcall(test.near, 0 / 0, 1), false)
  test.equal(pcall(test.raises, "x", tostring, 1), false)
end)
