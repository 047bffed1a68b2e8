local fs = require("warrant.fs")
local sealed = require("warrant.sealed")
local system = require("warrant.system")
local test = require("warrant.test")
local text = require("warrant.text")

local function new_store(names, options)
  local store, heads = sealed.open(fs.join("stores", system.uuid()), options), {}
  for position, name in ipairs(names) do
    heads[position] = store:write(name, { n = position, deep = { a = 1, b = 2 } }).head
  end
  return store, heads
end

local function problems(store, head)
  local found = {}
  for position, problem in ipairs(store:verify({ head = head }).problems) do
    found[position] = problem.kind .. " " .. problem.path
  end
  return found
end

local function without_line(store, number)
  local path, count = fs.join(store.folder, "ledger.jsonl"), 0
  local rest = fs.read(path):gsub("[^\n]*\n", function()
    count = count + 1
    return count == number and "" or nil
  end)
  fs.write(path, rest)
end

test.case("a record of any schema is checked whole, written once and read back", function()
  local store = new_store({ "a.json" }, { schema = { required = { "n" }, properties = { m = { type = "string" } } } })
  test.raises('"n" is a required property\n  at /m', store.write, store, "b.json", { m = 1 })
  test.raises("never replaced", store.write, store, "a.json", { n = 2 })
  for _, name in ipairs({ "../c.json", "/c.json", ".draft", "ledger.jsonl", "", ("c"):rep(256) }) do
    test.raises("cannot name a record", store.write, store, name, { n = 3 })
  end
  test.equal({ store:read("a.json").n, store:verify().entries, problems(store) }, { 1, 1, {} })
end)

test.case("the head is the digest of the ledger's last line", function()
  local store, heads = new_store({ "a.json", "b.json" })
  test.equal(heads[2], text.digest(fs.read(fs.join(store.folder, "ledger.jsonl")):match("([^\n]+)\n$")))
  test.equal(store:verify({ head = heads[1]:sub(1, 16):upper() }).head_seq, 1)
  test.raises("hexadecimal", store.verify, store, { head = "abc" })
end)

test.case("a record that goes with its entry breaks the chain, or at the end needs the head", function()
  local store, heads = new_store({ "a.json", "b.json", "c.json", "d.json" })
  fs.remove(fs.join(store.folder, "d.json"))
  without_line(store, 4)
  test.equal({ problems(store), problems(store, heads[4]) }, { {}, { "unknown_head ledger.jsonl" } })
  fs.remove(fs.join(store.folder, "a.json"))
  without_line(store, 1)
  test.equal(problems(store), { "broken_ledger ledger.jsonl" })
  fs.remove(fs.join(store.folder, "ledger.jsonl"))
  test.equal(problems(store), { "no_ledger ledger.jsonl" })
end)

test.case("the first write adopts what is there, and later changes to it show", function()
  local store = new_store({})
  fs.write(fs.join(store.folder, "old.json"), "{}")
  store:write("a.json", {})
  test.equal({ store:verify().adopted, problems(store) }, { 1, {} })
  fs.write(fs.join(store.folder, "old.json"), "{ }")
  test.equal(problems(store), { "edited old.json" })
end)

test.case("a store that lost its ledger is not intact, and no write seals its files again", function()
  local store = new_store({ "a.json" })
  local ledger = fs.join(store.folder, "ledger.jsonl")
  fs.remove(ledger)
  store:write("b.json", {})
  test.equal(problems(store), { "slipped_in a.json" })
  fs.remove(fs.join(store.folder, "a.json"))
  fs.remove(fs.join(store.folder, "b.json"))
  fs.write(ledger, "")
  test.equal(problems(store), { "no_ledger ledger.jsonl" })
  fs.remove(ledger)
  test.equal(problems(store), { "no_ledger ledger.jsonl" })
end)

test.case("one file can be checked alone", function()
  local store = new_store({ "a.json", "b.json" })
  fs.write(fs.join(store.folder, "a.json"), "{}")
  test.equal(
    { store:verify({ only = "a.json" }).problems[1].kind, store:verify({ only = "b.json" }).problems },
    { "edited", {} }
  )
end)

test.case("files gives the chosen fields, and says why a file cannot be read", function()
  local store, seen = new_store({ "sub/a.json" }), {}
  fs.write(fs.join(store.folder, "cut.json"), '{"n": 1, "other": [')
  fs.write(fs.join(store.folder, "list.json"), "\u{FEFF}[1]")
  for name, record, problem in store:files({ fields = { deep = { b = true }, absent = true } }) do
    seen[name] = record or problem:match("^it is not JSON")
  end
  test.equal(seen, { ["sub/a.json"] = { deep = { b = 2 } }, ["cut.json"] = "it is not JSON", ["list.json"] = { 1 } })
end)

test.case("the load is a pair of shares", function()
  local load = system.load()
  assert(load.memory > 0 and load.memory <= 1 and load.cpu >= 0 and load.cpu <= 1 and load.cpus >= 1)
end)
