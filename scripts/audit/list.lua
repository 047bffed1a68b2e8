local json = require("warrant.json")
local listing = require("audit.report.listing")
local run = require("warrant.run")
local store = require("audit.store")

local LOW_INTEGRITY = 0.4

---@type table<string, fun(entry: audit.ListedEntry): boolean?>
local FILTERS = {
  ["high-echo"] = function(entry)
    return entry.echo_risk == "high"
  end,
  ["low-integrity"] = function(entry)
    return entry.integrity == "failed" or entry.score and entry.score < LOW_INTEGRITY
  end,
  legacy = function(entry)
    return entry.kind == "legacy"
  end,
  quarantined = function(entry)
    return entry.is_quarantined
  end,
  unchecked = function(entry)
    return entry.is_unchecked
  end,
}

---@type warrant.Command
return {
  about = "List the cocoons (sealed records of answers) and other files of a store, newest first",
  flags = {
    store = store.flag,
    filter = {
      choices = { "high-echo", "low-integrity", "legacy", "quarantined", "unchecked" },
      help = "List only files of this kind",
    },
    limit = { type = "integer", min = 1, help = "List only this many files, the newest" },
  },
  main = function(flags)
    local entries = {}
    for entry in listing.entries(flags.store) do
      entries[#entries + 1] = (not flags.filter or FILTERS[flags.filter](entry)) and entry or nil
    end
    table.sort(entries, store.is_newer)
    local newest = table.move(entries, 1, math.min(#entries, flags.limit or #entries), 1, json.array())
    run.log(("%d of %d files%s"):format(#newest, #entries, flags.filter and " that are " .. flags.filter or ""))
    return run.report(#newest > 0 and listing.table(newest) or "", { count = #entries, cocoons = newest })
  end,
}
