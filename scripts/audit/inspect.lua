local cocoon = require("audit.report.cocoon")
local fs = require("warrant.fs")
local listing = require("audit.report.listing")
local lookup = require("audit.report.lookup")
local run = require("warrant.run")
local sealed = require("warrant.sealed")
local store = require("audit.store")
local tampering = require("audit.report.tampering")
local verdict = require("audit.safety.verdict")

---@type warrant.Command
return {
  about = "Show one cocoon (the sealed record of an answer), with its perspectives, checks and scores",
  flags = {
    id = { position = 1, help = "The cocoon's id, the start or end of that id, or its file" },
    latest = { default = false, help = "Show the newest cocoon" },
    withheld = { default = false, help = "Also show an answer that the safety check blocked or gave no verdict on" },
    store = store.flag,
  },
  main = function(flags)
    if flags.latest == (flags.id ~= nil) then
      run.misuse("give either a cocoon's id or --latest")
    end
    local name = flags.latest and lookup.latest(flags.store) or lookup.by_id(flags.store, flags.id)
    local opened, path = sealed.open(flags.store), fs.join(flags.store, name)
    local is_read, record = pcall(opened.read, opened, name)
    local findings = tampering.of_cocoon(flags.store, name)
    if not is_read then
      run.stop(findings[1] and ("%s; %s"):format(record, findings[1].message) or record)
    end
    local entry, v3 = listing.entry(name, record), select(2, store.kind_of(record))
    for _, finding in ipairs(tampering.of_transcripts(flags.store, v3 or {})) do
      table.insert(findings, finding)
    end
    local is_withheld = v3 ~= nil and verdict.has_withheld_text(v3) and not flags.withheld
    return run.report(cocoon.page(entry, record, { path = path, hides = is_withheld, findings = findings }), {
      problems = findings,
      path = path,
      id = entry.id,
      kind = entry.kind,
      factors = v3 and cocoon.factors(v3),
      withheld = is_withheld,
      cocoon = not is_withheld and record or nil,
    })
  end,
}
