-- The files that `claims synthesize` leaves: the grown population, the rejected attempts and a report.

local failures = require("claims.eval.failures")
local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local report = require("claims.synthesis.report")
local run = require("warrant.run")
local text = require("warrant.text")

local outputs = {}

---The population grows by the accepted SNOs. If several have the same hypothesis, only the first joins.
---@param members claims.Member[]
---@param rows table[]
---@return table[] grown, table[] archived
local function grown_and_archived(members, rows)
  local grown, archived, first_with = {}, {}, {}
  for position, member in ipairs(members) do
    grown[position] = member.row
  end
  for _, row in ipairs(rows) do
    row.duplicate_of = row.accepted and first_with[text.fold(row.hypothesis)] or nil
    if row.accepted and not row.duplicate_of then
      grown[#grown + 1], first_with[text.fold(row.hypothesis)] = row, row.id
    elseif not row.error then
      table.insert(archived, row)
    end
  end
  return grown, archived
end

---@param members claims.Member[]
---@param rows table[]
---@param copy_path? string A second place for the grown population.
function outputs.save(members, rows, copy_path)
  local files = {}
  for key, name in pairs({ population = "population.jsonl", archive = "archive.jsonl", report = "report.txt" }) do
    files[key] = fs.join(run.dir(), name)
  end
  local grown, archived = grown_and_archived(members, rows)
  jsonl.write(files.population, grown)
  jsonl.write(files.archive, archived)
  fs.write(files.report, report.all(rows))
  local copy = failures.may_write(rows, copy_path) and copy_path
  if copy then
    jsonl.write(copy, grown)
  end
  files.joined = #grown - #members
  run.record(files)
  run.log(
    ("%d of %d syntheses joined the population, which is in %s"):format(files.joined, #rows, copy or files.population)
  )
  run.log("the report is in " .. files.report)
end

return outputs
