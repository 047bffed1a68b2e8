local json, test, validate = require("warrant.json"), require("warrant.test"), require("warrant.validate")

test.case("a schema reports every error", function()
  local schema = {
    type = "object",
    required = { "name" },
    properties = { age = { type = "integer", minimum = 0 }, tags = { items = { type = "string" } } },
  }
  local found = {}
  for position, problem in ipairs(validate.schema(schema, { age = -1, tags = { "a", 2 } }).errors) do
    found[position] = problem.path .. " " .. problem.keyword
  end
  test.equal(found, { " required", "/age minimum", "/tags/1 type" })
  test.equal(validate.schema(schema, { name = json.null }), { valid = true, errors = {} })
end)

test.case("a wrong schema raises, and fetches nothing", function()
  test.raises("json.object()", validate.schema, { properties = {} }, 1)
  test.raises("the schema is not valid", validate.schema, { ["$ref"] = "file:///absent.json" }, 1)
end)

test.case("an SNO is read through a model's decoration", function()
  local sno = validate.sno(table.concat({
    "Claims that I found:",
    "```",
    "- **CLAIM[C1]:** Zinc (Zn): no effect.",
    "2. claim[c2] (Document Soul_Food_(film)): It says so (twice): yes.",
    "* Relation: `c2` **Supports** c1.",
    "```",
  }, "\n"))
  test.equal(sno, {
    valid = true,
    hypothesis = "Zinc (Zn): no effect.",
    claims = {
      { id = "c1", text = "Zinc (Zn): no effect.", line = 3 },
      { id = "c2", text = "It says so (twice): yes.", document = "Soul_Food_(film)", line = 4 },
    },
    relations = { { from = "c2", label = "supports", to = "c1", line = 5 } },
    errors = {},
  })
end)

test.case("each fault of an SNO names its line", function()
  local sno = validate.sno(
    "CLAIM[c2]: a\nCLAIM[c2]: b\nRELATION: c2 supports c9\nRELATION: c2 suports c2\nCLAIM c3: x\n"
      .. "CLAIM[c4]:\nRELATION: c2"
  )
  test.equal(sno.valid, false)
  test.equal(sno.errors, {
    { line = 2, message = "claim c2 is already on line 1" },
    { line = 3, message = "there is no claim c9" },
    { line = 4, message = "unknown relation 'suports'; did you mean 'supports'?" },
    { line = 5, message = "expected CLAIM[id]: text, or CLAIM[id] (Document id): text" },
    { line = 6, message = "claim c4 has no text" },
    { line = 7, message = "expected RELATION: id label id" },
    { message = "there is no CLAIM[c1]" },
  })
end)

test.case("an omitted document passes the gate, and an invented one fails it", function()
  local sno = validate.sno("CLAIM[c1]: h\nCLAIM[c2] (Document 7): e")
  test.equal(
    validate.citations(sno, { 7, 8 }),
    { valid = true, cited_ids = { "7" }, fabricated_ids = {}, omitted_ids = { "8" }, citation_recall = 0.5 }
  )
  local invented = validate.citations({ "7", 9 }, { 7.0 })
  test.equal({ invented.valid, invented.fabricated_ids }, { false, { "9" } })
  test.equal(validate.citations({}, {}), { valid = false, cited_ids = {}, fabricated_ids = {}, omitted_ids = {} })
end)
