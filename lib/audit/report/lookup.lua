-- Finds the cocoon that `audit inspect` is asked for.

local fs = require("warrant.fs")
local run = require("warrant.run")
local sealed = require("warrant.sealed")
local store = require("audit.store")

local lookup = {}

---The sealed files that were removed or edited, whose id and time are therefore unknown.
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
function lookup.latest(folder)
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
---@param id string An id, its start or its end, or a file name in the store.
---@return string name
function lookup.by_id(folder, id)
  local located = store.locate(folder, (id:gsub("^.*/", ""):gsub("%.json$", "")))
  if located then
    return located
  end
  local exact, partial = {}, {}
  for entry in store.entries(folder) do
    exact[#exact + 1] = (entry.id == id or entry.name == id) and entry.name or nil
    partial[#partial + 1] = (entry.id:sub(1, #id) == id or entry.id:sub(-#id) == id) and entry.name or nil
  end
  local names = exact[1] and exact or partial
  if #names > 1 then
    table.sort(names)
    run.stop(("'%s' matches %d files, such as %s and %s"):format(id, #names, names[1], names[2]))
  end
  for _, problem in ipairs(names[1] and {} or damaged(folder)) do
    if fs.join(folder, problem.path):find(id, 1, true) then
      run.stop(("%s was sealed, and has been %s"):format(fs.join(folder, problem.path), problem.kind))
    end
  end
  return names[1] or run.stop(("%s has no cocoon '%s'; `warrant audit list` shows the ids"):format(folder, id))
end

return lookup
