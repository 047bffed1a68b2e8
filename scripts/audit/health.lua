local census = require("audit.census")
local figures = require("warrant.figures")
local fs = require("warrant.fs")
local run = require("warrant.run")
local store = require("audit.store")
local text = require("warrant.text")

---With `--strict`, any of these fails the command.
local ALARMS = { "v3_missing_fallback_count", "unreadable", "quarantined", "unchecked" }

---@param counted audit.Census
---@return string
local function page(counted)
  local counts = counted.metrics
  local rows = {
    { "files", counts.total },
    { "  cocoons", counts.v3 },
    { "  v3 blocks with no wrapper", counts.flat },
    { "  legacy records, with no v3", counts.legacy },
    { "  other JSON", counts.other },
    { "  unreadable", counts.unreadable },
    { "quarantined", counts.quarantined },
    { "unchecked answers", counts.unchecked },
    { "v3_missing_fallback_count", counts.v3_missing_fallback_count },
    { ("mean integrity, of %d"):format(counts.scored), figures.number(counts.mean_integrity) },
  }
  for _, spread in ipairs(census.spreads) do
    table.insert(rows, { (spread.name:gsub("_", " ")) })
    for _, value in ipairs(spread.values) do
      table.insert(rows, { "  " .. value, counted.spreads[spread.name][value] })
    end
  end
  return text.columns(rows)
end

---@type warrant.Command
return {
  about = "Count what a store holds",
  flags = {
    store = store.flag,
    strict = { default = false, help = "exit with 1 if a file is unreadable, quarantined or unchecked, or has no v3" },
  },
  main = function(flags)
    if flags.strict and not fs.exists(flags.store) then
      run.stop(("there is no store %s"):format(flags.store))
    end
    local counted, alarms = census.of(flags.store), {}
    for _, name in ipairs(flags.strict and ALARMS or {}) do
      alarms[#alarms + 1] = counted.metrics[name] > 0 and ("%s is %d"):format(name, counted.metrics[name]) or nil
    end
    run.record(counted.spreads)
    run.record({ metrics = counted.metrics })
    return run.report(page(counted), {}, alarms[1] and "the store is not healthy: " .. table.concat(alarms, ", "))
  end,
}
