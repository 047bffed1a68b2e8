---Counts what a store holds, from its files alone and in flat memory.

local json = require("warrant.json")
local store = require("audit.store")

local census = {}

---@class audit.Census
---@field metrics table<string, any>
---@field spreads table<string, table<string, integer>> Of the cocoons with a `v3`.

---Each spread's field, and its values. Any other value counts as unknown.
census.spreads = {
  {
    name = "execution_paths",
    field = "execution_path",
    values = { "forge_full", "adapter_lightweight", "recovery_mode", "fallback_template", "unknown" },
  },
  { name = "echo_risks", field = "echo_risk", values = { "low", "medium", "high", "unknown" } },
  { name = "integrity_statuses", field = "integrity", values = { "complete", "partial", "failed", "unknown" } },
}

---@param folder string
---@return audit.Census
function census.of(folder)
  local counts = { total = 0, v3 = 0, flat = 0, legacy = 0, other = 0, unreadable = 0, quarantined = 0, scored = 0 }
  local spreads, sum = {}, 0
  counts.unchecked = 0
  for _, spread in ipairs(census.spreads) do
    spreads[spread.name] = {}
    for _, value in ipairs(spread.values) do
      spreads[spread.name][value] = 0
    end
  end
  for entry in store.entries(folder) do
    counts.total, counts[entry.kind] = counts.total + 1, counts[entry.kind] + 1
    counts.quarantined = counts.quarantined + (entry.is_quarantined and 1 or 0)
    counts.unchecked = counts.unchecked + (entry.is_unchecked and 1 or 0)
    if entry.kind == "v3" or entry.kind == "flat" then
      counts.scored, sum = counts.scored + (entry.score and 1 or 0), sum + (entry.score or 0)
      for _, spread in ipairs(census.spreads) do
        local tally = spreads[spread.name]
        local value = tally[entry[spread.field] or ""] and entry[spread.field] or "unknown"
        tally[value] = tally[value] + 1
      end
    end
  end
  -- A file cannot say which writer left its v3 out, so every record without one counts.
  counts.v3_missing_fallback_count = counts.legacy
  counts.mean_integrity = counts.scored > 0 and sum / counts.scored or json.null
  return { metrics = counts, spreads = spreads }
end

return census
