local cocoon = require("audit.report.cocoon")
local fs = require("warrant.fs")
local run = require("warrant.run")
local seal = require("audit.seal")
local sealed = require("warrant.sealed")
local store = require("audit.store")
local withholding = require("audit.withholding")

---The sealed files that are gone or cannot be trusted to tell their id and time.
---@param folder string
---@return warrant.SealProblem[]
local function damaged(folder)
  local found = {}
  for _, problem in ipairs(sealed.open(folder):verify().problems) do
    found[#found + 1] = (problem.kind == "removed" or problem.kind == "edited") and problem or nil
  end
  return found
end

---@param folder string
---@return string name
local function latest(folder)
  local newest
  for entry in store.entries(folder) do
    newest = entry.timestamp and (not newest or store.is_newer(entry, newest)) and entry or newest
  end
  for _, problem in ipairs(damaged(folder)) do
    if not newest or problem.path ~= newest.name then
      run.warn(("%s was %s, and may be the latest; see `warrant audit verify`"):format(problem.path, problem.kind))
      break
    end
  end
  return newest and newest.name or run.stop(("%s has no cocoon"):format(folder))
end

---@param folder string
---@param id string Or its start, its end, or its name in the store.
---@return string name
local function named(folder, id)
  local exact, partial = {}, {}
  for entry in store.entries(folder) do
    exact[#exact + 1] = (entry.id == id or entry.name == id) and entry.name or nil
    partial[#partial + 1] = (entry.id:sub(1, #id) == id or entry.id:sub(-#id) == id) and entry.name or nil
  end
  local names = exact[1] and exact or partial
  if #names > 1 then
    table.sort(names)
    run.stop(("'%s' fits %d files, such as %s and %s"):format(id, #names, names[1], names[2]))
  end
  for _, problem in ipairs(names[1] and {} or damaged(folder)) do
    if fs.join(folder, problem.path):find(id, 1, true) then
      run.stop(("%s was sealed, and has been %s"):format(fs.join(folder, problem.path), problem.kind))
    end
  end
  return names[1] or run.stop(("%s has no cocoon '%s'; `warrant audit list` shows the ids"):format(folder, id))
end

---@type warrant.Command
return {
  about = "Show one cocoon, with each factor of its integrity score",
  flags = {
    id = { position = 1, help = "a cocoon's id, its start, its end or its file" },
    latest = { default = false, help = "the newest one" },
    withheld = { default = false, help = "also show what the guardian blocked or gave no verdict on" },
    store = store.flag,
  },
  main = function(flags)
    if flags.latest == (flags.id ~= nil) then
      run.misuse("give either a cocoon's id or --latest")
    end
    local name = flags.latest and latest(flags.store)
      or store.locate(flags.store, (flags.id:gsub("^.*/", ""):gsub("%.json$", "")))
      or named(flags.store, flags.id)
    local opened, path = sealed.open(flags.store), fs.join(flags.store, name)
    local is_read, record = pcall(opened.read, opened, name)
    local findings = seal.of_cocoon(flags.store, name)
    if not is_read then
      run.stop(findings[1] and ("%s; %s"):format(record, findings[1].message) or record)
    end
    local entry, v3 = store.entry(name, record), select(2, store.kind_of(record))
    for _, finding in ipairs(seal.of_transcripts(flags.store, v3 or {})) do
      table.insert(findings, finding)
    end
    local is_withheld = v3 ~= nil and withholding.applies(v3) and not flags.withheld
    local whole = not is_withheld and record or nil
    return run.report(cocoon.page(entry, record, { path = path, hides = is_withheld, findings = findings }), {
      problems = findings,
      path = path,
      id = entry.id,
      kind = entry.kind,
      factors = v3 and cocoon.factors(v3),
      withheld = is_withheld,
      cocoon = whole,
    })
  end,
}
