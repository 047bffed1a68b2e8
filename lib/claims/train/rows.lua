-- Reads a training file, once it has passed validation.

local file_validation = require("claims.train.file_validation")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local records = require("warrant.records")
local run = require("warrant.run")
local validate = require("warrant.validate")

local rows = {}

---@param flags table
local function check(flags)
  local claims, corpus = file_validation.find_sources(flags.data, flags)
  if #claims == 0 or not corpus then
    local missing = corpus and "claims" or #claims > 0 and "corpus" or "claims or corpus"
    run.log(("no %s found for %s, so its rows are not checked against that"):format(missing, flags.data))
  end
  local sources = file_validation.sources(claims, corpus and inputs.corpus(corpus), flags)
  local report = file_validation.of_file(flags.data, sources, flags.limit)
  if report.rows == 0 then
    run.stop(flags.data .. " has no rows")
  elseif report.invalid > 0 then
    file_validation.show_problems(report.problems, fs.join(run.dir(), "problems.jsonl"))
    local advice = "`warrant claims validate FILE --write-clean OTHER` writes the valid ones"
    run.stop(("%d of %d rows have problems, so nothing was trained; %s"):format(report.invalid, report.rows, advice))
  end
  run.record({ checked = { hypothesis = #claims > 0, evidence = corpus ~= nil } })
end

---@param flags table
---@return claims.TrainingRow[]
function rows.read(flags)
  if fs.exists(flags.data) and not fs.is_dir(flags.data) and fs.size(flags.data) == 0 then
    run.stop(flags.data .. " is empty, or is a pipe, which cannot be read twice")
  end
  check(flags)
  local all = {}
  for entry in file_validation.lines(flags.data, flags.limit) do
    local row = entry.row
    local metadata = json.type(row.metadata) == "object" and row.metadata or {}
    local completion = row.completion:gsub("\r\n", "\n")
    local given = validate.citations(validate.sno(completion), {}).cited_ids
    for _, id in ipairs(json.type(metadata.doc_ids) == "array" and metadata.doc_ids or {}) do
      table.insert(given, records.id(id))
    end
    table.insert(all, {
      number = #all + 1,
      place = ("%s:%d"):format(flags.data, entry.line),
      prompt = row.prompt:gsub("\r\n", "\n"),
      completion = completion,
      given = given,
      task = type(metadata.task) == "string" and metadata.task or nil,
    })
  end
  return all
end

return rows
