local task, test = require("warrant.task"), require("warrant.test")

local function range(count)
  local last = 0
  return function()
    last = last + 1
    return last <= count and last or nil
  end
end

test.case("results keep their order, within the concurrency", function()
  local running, most = 0, 0
  local results = task.map(range(6), function(item, index)
    running = running + 1
    most = math.max(most, running)
    task.sleep((7 - item) / 500)
    running = running - 1
    return item * 10 + index
  end, { concurrency = 3 })
  test.equal({ results, most }, { { 11, 22, 33, 44, 55, 66 }, 3 })
end)

test.case("maps nest, even one at a time", function()
  local results = task.map({ 1, 2 }, function(outer)
    return task.map({ 1, 2 }, function(inner)
      task.sleep(0.001)
      return outer * inner
    end, { concurrency = 1 })
  end, { concurrency = 1 })
  test.equal(results, { { 1, 2 }, { 2, 4 } })
end)

test.case("the first error cancels the rest", function()
  local finished = false
  test.raises("boom", task.map, { 1, 2 }, function(item)
    assert(item == 1, "boom")
    task.sleep(0.01)
    finished = true
  end)
  task.sleep(0.03)
  test.equal(finished, false)
end)

test.case("try_map records failures and goes on", function()
  local results, failures = task.try_map({ 1, 2, 3 }, function(item)
    return item ~= 2 and item or error("no twos", 0)
  end)
  test.equal({ results, failures }, { { 1, false, 3 }, { { index = 2, error = "no twos" } } })
end)

test.case("a script's own generator can wait", function()
  local function generator()
    return coroutine.wrap(function()
      for number = 1, 3 do
        task.sleep(0.001)
        coroutine.yield(number)
      end
    end)
  end
  test.equal(task.map(generator(), tostring), { "1", "2", "3" })
  test.equal(generator()(), 1)
  local thread = coroutine.create(function(given)
    task.sleep(0.001)
    return coroutine.yield(given + 1)
  end)
  test.equal({ { coroutine.resume(thread, 1) }, { coroutine.resume(thread, "x") } }, { { true, 2 }, { true, "x" } })
end)

test.case("pcall and xpcall can wait", function()
  test.equal({ { pcall(task.sleep, 0.001) }, { xpcall(task.sleep, print, 0.001) } }, { { true }, { true } })
end)

test.case("calls go on while the iterator waits", function()
  local finished, given = false, 0
  task.map(function()
    given = given + 1
    task.sleep(given == 2 and 0.05 or 0)
    assert(given == 1 or finished, "the first call stood still")
    return given == 1 or nil
  end, function()
    finished = true
  end)
end)

test.case("waiting where Lua cannot yield says why", function()
  test.raises("cannot be made inside a table.sort comparator", table.sort, { 2, 1 }, function()
    task.sleep(0.001)
  end)
end)

test.case("random numbers do not depend on how tasks interleave", function()
  local function draw(concurrency)
    math.randomseed(5)
    return task.map(range(5), function(item)
      local first = math.random(1000000)
      task.sleep((5 - item) / 1000)
      return { first, math.random() }
    end, { concurrency = concurrency })
  end
  local alone = draw(1)
  test.equal(draw(5), alone)
  assert(alone[1][1] ~= alone[2][1])
end)

test.case("native errors are strings, and other values pass through", function()
  test.equal({ pcall(task.sleep, "soon") }, { false, "bad argument #1 to task.sleep: expected a number, got string" })
  test.equal({ xpcall(task.sleep, type, {}) }, { false, "string" })
  test.equal({ pcall(error, { code = 1 }) }, { false, { code = 1 } })
end)

test.case("mistakes in the arguments are named", function()
  test.raises("unknown option 'concurency'; did you mean 'concurrency'?", task.map, {}, print, { concurency = 2 })
  test.raises("expected a whole number of 1 or more", task.map, {}, print, { concurrency = 0 })
  test.raises("got a table with named keys", task.map, { a = 1 }, print)
end)
