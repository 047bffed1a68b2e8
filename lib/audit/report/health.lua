-- Counts the files of a store by kind, for `audit health`. Its memory does not grow with the store.

local figures = require("warrant.figures")
local json = require("warrant.json")
local listing = require("audit.report.listing")
local text = require("warrant.text")

local health = {}

---@class audit.Health
---@field metrics table<string, any>
---@field breakdowns table<string, table<string, integer>> Counts of the cocoons that have a `v3`.

---The fields that cocoons are counted by, and their values. Any other value counts as unknown.
local BREAKDOWNS = {
  {
    name = "execution_paths",
    field = "execution_path",
    values = { "forge_full", "adapter_lightweight", "recovery_mode", "fallback_template", "unknown" },
  },
  { name = "echo_risks", field = "echo_risk", values = { "low", "medium", "high", "unknown" } },
  { name = "integrity_statuses", field = "integrity", values = { "complete", "partial", "failed", "unknown" } },
}

---@param folder string
---@return audit.Health
function health.count(folder)
  local counts = { total = 0, v3 = 0, flat = 0, legacy = 0, other = 0, unreadable = 0, quarantined = 0, scored = 0 }
  local breakdowns, sum = {}, 0
  counts.unchecked = 0
  for _, breakdown in ipairs(BREAKDOWNS) do
    breakdowns[breakdown.name] = {}
    for _, value in ipairs(breakdown.values) do
      breakdowns[breakdown.name][value] = 0
    end
  end
  for entry in listing.entries(folder) do
    counts.total, counts[entry.kind] = counts.total + 1, counts[entry.kind] + 1
    counts.quarantined = counts.quarantined + (entry.is_quarantined and 1 or 0)
    counts.unchecked = counts.unchecked + (entry.is_unchecked and 1 or 0)
    if entry.kind == "v3" or entry.kind == "flat" then
      counts.scored, sum = counts.scored + (entry.score and 1 or 0), sum + (entry.score or 0)
      for _, breakdown in ipairs(BREAKDOWNS) do
        local by_value = breakdowns[breakdown.name]
        local value = by_value[entry[breakdown.field] or ""] and entry[breakdown.field] or "unknown"
        by_value[value] = by_value[value] + 1
      end
    end
  end
  -- A file cannot say which writer left its v3 out, so every record without one counts.
  counts.v3_missing_fallback_count = counts.legacy
  counts.mean_integrity = counts.scored > 0 and sum / counts.scored or json.null
  return { metrics = counts, breakdowns = breakdowns }
end

---@param counted audit.Health
---@return string
function health.page(counted)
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
    { ("mean integrity of %d cocoons"):format(counts.scored), figures.number(counts.mean_integrity) },
  }
  for _, breakdown in ipairs(BREAKDOWNS) do
    table.insert(rows, { (breakdown.name:gsub("_", " ")) })
    for _, value in ipairs(breakdown.values) do
      table.insert(rows, { "  " .. value, counted.breakdowns[breakdown.name][value] })
    end
  end
  return text.columns(rows)
end

return health
