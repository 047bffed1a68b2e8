-- Lists a store's files, with whether each has an answer that the guardian did not check.

local cocoon = require("audit.report.cocoon")
local figures = require("warrant.figures")
local fs = require("warrant.fs")
local listed_fields = require("audit.store.fields")
local run = require("warrant.run")
local sealed = require("warrant.sealed")
local store = require("audit.store")
local text = require("warrant.text")
local verdict = require("audit.safety.verdict")

local listing = {}

---@class audit.ListedEntry : audit.Entry
---@field is_unchecked boolean It has an answer on which the guardian gave no verdict.

---@param name string
---@param record any
---@param problem? string
---@return audit.ListedEntry
function listing.entry(name, record, problem)
  local entry, v3 = store.entry(name, record, problem), select(2, store.kind_of(record))
  ---@cast entry audit.ListedEntry
  entry.is_unchecked = v3 ~= nil
    and verdict.is_unchecked(v3, type(record.wrapped) == "table" and record.wrapped.response)
  return entry
end

---Reads one file at a time, in no order.
---@param folder string
---@return fun(): audit.ListedEntry?
function listing.entries(folder)
  if not fs.exists(folder) then
    run.warn(("there is no store %s; `warrant audit ask` makes it"):format(folder))
  end
  local next_file = sealed.open(folder):files({ fields = listed_fields })
  return function()
    local name, record, problem = next_file()
    return name and listing.entry(name, record, problem)
  end
end

local SHOWN_CHARACTERS = 60

---@param content? string
---@return string
local function cell(content)
  local line = (content or "-"):gsub("%s+", " ")
  return text.length(line) > SHOWN_CHARACTERS and text.span(line, 0, SHOWN_CHARACTERS - 1) .. "…" or line
end

---@param entries audit.ListedEntry[]
---@return string
function listing.table(entries)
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

return listing
