local cocoon = require("audit.report.cocoon")
local figures = require("warrant.figures")
local json = require("warrant.json")
local run = require("warrant.run")
local store = require("audit.store")
local text = require("warrant.text")

local LOW_INTEGRITY = 0.4
local SHOWN_CHARACTERS = 60

---@type table<string, fun(entry: audit.Entry): boolean?>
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

---@param content? string
---@return string
local function cell(content)
  local line = (content or "-"):gsub("%s+", " ")
  return text.length(line) > SHOWN_CHARACTERS and text.span(line, 0, SHOWN_CHARACTERS - 1) .. "…" or line
end

---@param entries audit.Entry[]
---@return string
local function listing(entries)
  local rows = { { "id", "time (UTC)", "kind", "path", "integrity", "echo", "question" } }
  for position, entry in ipairs(entries) do
    rows[position + 1] = {
      cell((entry.kind == "other" or entry.problem) and entry.name or entry.id),
      cocoon.time(entry.timestamp),
      entry.kind .. (entry.is_quarantined and ", quarantined" or "") .. (entry.is_unchecked and ", unchecked" or ""),
      cell(entry.execution_path),
      cell(entry.score and ("%s %s"):format(figures.number(entry.score), entry.integrity or "")),
      cell(entry.has_collapsed and (entry.echo_risk or "-") .. ", collapse" or entry.echo_risk),
      cell(entry.problem or entry.query),
    }
  end
  return text.columns(rows)
end

---@type warrant.Command
return {
  about = "List a store's files for what they are, newest first",
  flags = {
    store = store.flag,
    filter = { choices = { "high-echo", "low-integrity", "legacy", "quarantined", "unchecked" } },
    limit = { type = "integer", min = 1, help = "only the newest" },
  },
  main = function(flags)
    local entries = {}
    for entry in store.entries(flags.store) do
      entries[#entries + 1] = (not flags.filter or FILTERS[flags.filter](entry)) and entry or nil
    end
    table.sort(entries, store.is_newer)
    local newest = table.move(entries, 1, math.min(#entries, flags.limit or #entries), 1, json.array())
    run.log(("%d of %d files%s"):format(#newest, #entries, flags.filter and " that are " .. flags.filter or ""))
    return run.report(#newest > 0 and listing(newest) or "", { count = #entries, cocoons = newest })
  end,
}
