-- Validates a file of training rows, for `claims validate`, `setup` and `train`. JSONL is streamed.

local encoders = require("claims.check.encoders")
local fs = require("warrant.fs")
local grounding = require("warrant.grounding")
local intake = require("warrant.intake")
local jsonl = require("warrant.jsonl")
local models = require("warrant.models")
local row_validation = require("claims.train.row_validation")
local task = require("warrant.task")

local file_validation = { SAMPLE = "data/claims/training.jsonl" }

---Further problems are only in the run's file.
local MOST_SHOWN = 50

local FIELDS = { "prompt", "completion" }

---Adds the flags that these commands share.
---@param flags table<string, warrant.Flag>
---@return table<string, warrant.Flag>
function file_validation.with_flags(flags)
  flags.validation_mode = {
    default = "exact",
    choices = { "exact", "embedding" },
    help = "Whether evidence must quote its document (exact) or may paraphrase it (embedding)",
  }
  flags.similarity_threshold =
    { default = 0.7, min = 0, max = 1, help = "The lowest cosine similarity of a paraphrase" }
  flags.embedder, flags.nli = encoders.embedder_flag("for --validation-mode embedding"), encoders.nli_flag
  return flags
end

---The files that `claims setup` leaves beside a training file, unless flags name others.
---@param file string
---@param flags table
---@return string[] claims, string? corpus
function file_validation.find_sources(file, flags)
  -- Opened first, so that a missing file is reported before what is missing beside it.
  file_validation.lines(file)
  local folder, split = fs.parent(file) or "", (fs.stem(file) or ""):match("^training_(.+)")
  ---@param name string
  ---@return string?
  local function beside(name)
    local path = fs.join(folder, name)
    return (fs.exists(path) or not fs.exists(file)) and path or nil
  end
  local claims = { flags.claims or split and beside(("claims_%s.jsonl"):format(split)) or beside("claims.jsonl") }
  for _, path in ipairs(#claims == 0 and fs.list(folder == "" and "." or folder) or {}) do
    claims[#claims + 1] = (fs.name(path) or ""):find("^claims_.+%.jsonl$") and path or nil
  end
  return claims, flags.corpus or beside("corpus.jsonl")
end

---@param claims_paths string[]
---@param corpus? claims.Corpus
---@param flags table
---@return claims.ValidationSources
function file_validation.sources(claims_paths, corpus, flags)
  local claims = #claims_paths > 0 and row_validation.gold_claims(claims_paths) or nil
  local sources = { claims = claims, corpus = corpus, threshold = flags.similarity_threshold }
  if flags.validation_mode == "embedding" then
    sources.embedder, sources.nli = models.embedder(flags.embedder), grounding.judge(flags.nli)
  end
  return sources
end

---Each row with its line, as it is `written` and with plain field names. A line of JSONL that is not JSON comes with
---`broken`, and hides no later one.
---@param path string
---@param limit? integer
---@return fun(): { position: integer, line: integer, row: table, written: any, broken?: string }?
function file_validation.lines(path, limit)
  local next_line, count = intake.lines(path, FIELDS), 0
  return function()
    count = count + 1
    if count > (limit or count) then
      return nil
    end
    local line, row, broken = next_line()
    return line and { position = count, line = line, row = intake.fields(row), written = row, broken = broken }
  end
end

---@class claims.Problem
---@field file string
---@field line integer
---@field kind string
---@field message string

---`is_invalid` goes by position, since the rows of a JSON array may share a line.
---@param path string
---@param sources claims.ValidationSources
---@param limit? integer
---@return { rows: integer, invalid: integer, is_invalid: table<integer, true>, problems: claims.Problem[] }
function file_validation.of_file(path, sources, limit)
  local rows, invalid = 0, {}
  task.map(file_validation.lines(path, limit), function(entry)
    local found = entry.broken and { { kind = "json", message = entry.broken } }
      or row_validation.problems(entry.row, sources)
    rows = rows + 1
    if #found > 0 then
      table.insert(invalid, { position = entry.position, line = entry.line, found = found })
    end
  end)
  table.sort(invalid, function(a, b)
    return a.position < b.position
  end)
  local report = { rows = rows, invalid = #invalid, is_invalid = {}, problems = {} }
  for _, row in ipairs(invalid) do
    report.is_invalid[row.position] = true
    for _, problem in ipairs(row.found) do
      table.insert(report.problems, { file = path, line = row.line, kind = problem.kind, message = problem.message })
    end
  end
  return report
end

---Prints the first problems, and writes them all to `path`.
---@param problems claims.Problem[]
---@param path string
function file_validation.show_problems(problems, path)
  jsonl.write(path, problems)
  for position = 1, math.min(#problems, MOST_SHOWN) do
    local problem = problems[position]
    print(("%s:%d: %s"):format(problem.file, problem.line, (problem.message:gsub("%c", " "))))
  end
  if #problems > MOST_SHOWN then
    print(("and %d more in %s"):format(#problems - MOST_SHOWN, path))
  end
end

return file_validation
