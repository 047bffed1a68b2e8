local process, run, task, test =
  require("warrant.process"), require("warrant.run"), require("warrant.task"), require("warrant.test")

test.case("arguments reach a program as they are", function()
  test.equal(process.run({ "printf", "%s", "$(a); b" }), { ok = true, code = 0, stdout = "$(a); b", stderr = "" })
  test.equal(process.run({ "false" }).code, 1)
  test.equal(process.run({ "no-such-program" }), nil)
  test.equal(select(2, pcall(process.run, { "sleep", "30" }, { timeout = 0.05 })), "sleep was stopped after 0.05 s")
end)

test.case("a lock has one holder at a time", function()
  local steps = {}
  task.map({ "a", "b" }, function(name)
    local _ <close> = run.lock("one")
    table.insert(steps, name)
    test.equal(run.lock("one", { wait = false }), nil)
    task.sleep(0.01)
    table.insert(steps, name)
  end)
  test.equal(steps, { "a", "a", "b", "b" })
end)
