local fs = require("warrant.fs")
local health = require("audit.report.health")
local run = require("warrant.run")
local store = require("audit.store")

---With `--strict`, any of these fails the command.
local ALARMS = { "v3_missing_fallback_count", "unreadable", "quarantined", "unchecked" }

---@type warrant.Command
return {
  about = "Count the cocoons (sealed records of answers) by kind, status and integrity",
  flags = {
    store = store.flag,
    strict = {
      default = false,
      help = "Exit with 1 if a file is unreadable or quarantined, has an unchecked answer, or is a legacy record",
    },
  },
  main = function(flags)
    if flags.strict and not fs.exists(flags.store) then
      run.stop(("there is no store %s"):format(flags.store))
    end
    local counted, alarms = health.count(flags.store), {}
    for _, name in ipairs(flags.strict and ALARMS or {}) do
      alarms[#alarms + 1] = counted.metrics[name] > 0 and ("%s is %d"):format(name, counted.metrics[name]) or nil
    end
    run.record(counted.breakdowns)
    run.record({ metrics = counted.metrics })
    return run.report(
      health.page(counted),
      {},
      alarms[1] and "the store is not healthy: " .. table.concat(alarms, ", ")
    )
  end,
}
