local checks = require("audit.selftest.checks")
local fs = require("warrant.fs")
local run = require("warrant.run")
local store = require("audit.store")
local system = require("warrant.system")
local text = require("warrant.text")

---@type warrant.Command
return {
  about = "Test that the audit still works after you edit its stages, without calling a model",
  flags = {
    store = { default = store.flag.default, help = "Has no effect, since the tests write to a temporary store" },
  },
  main = function()
    local scratch, results, rows, broken = fs.join(".warrant", "smoke-" .. system.uuid()), {}, {}, {}
    fs.mkdir(scratch)
    for position, entry in ipairs(checks) do
      local holds, problem = pcall(entry.check, fs.join(scratch, tostring(position)))
      results[position] = { name = entry.name, ok = holds, problem = problem }
      rows[position] = { entry.name, holds and "ok" or "BROKEN: " .. tostring(problem) }
      broken[#broken + 1] = not holds and entry.name or nil
    end
    fs.remove(scratch, { recursive = true })
    local failure = broken[1] and "broken: " .. table.concat(broken, ", ")
    return run.report(text.columns(rows), { ok = not failure, checks = results }, failure)
  end,
}
