-- Finds the stored run that wrote a file, and the inputs that it read, for the commands that follow `claims eval`.

local fs = require("warrant.fs")
local run = require("warrant.run")

local stored_runs = {}

local STAGE = "claims-eval"

---@param stored warrant.StoredRun
---@return string? copy What its `--output` named, while that still holds its rows.
local function copy_of(stored)
  local path = stored.manifest.payload.output
  local is_file = type(path) == "string" and fs.exists(path) and not fs.is_dir(path)
  return stored.rows and is_file and fs.digest(path) == fs.digest(stored.rows) and path or nil
end

---The run of a stage that wrote a file with just this content.
---@param path string
---@param stage string
---@param field? string The field of the run's payload that names the file. By default it is the run's rows.
---@return warrant.StoredRun?
function stored_runs.that_wrote(path, stage, field)
  local digest = fs.exists(path) and not fs.is_dir(path) and fs.size(path) > 0 and fs.digest(path)
  for _, stored in ipairs(digest and run.list(stage) or {}) do
    local own = field and stored.manifest.payload[field] or not field and stored.rows
    if type(own) == "string" and fs.exists(own) and fs.size(own) == fs.size(path) and fs.digest(own) == digest then
      -- Look it up again by its id, which records that this run depends on it.
      return run.find(stored.id)
    end
  end
end

---The rows to read, and the run that made them if this workspace has it.
---@param input? string
---@return string path, warrant.StoredRun? evaluation
function stored_runs.evaluation(input)
  if not input then
    local latest = run.latest(STAGE)
    if not (latest and latest.rows) then
      run.stop("there is no evaluation here: give --input FILE, or run `warrant claims eval --baseline gold` first")
    end
    ---@cast latest -nil
    return copy_of(latest) or assert(latest.rows), latest
  end
  return input, stored_runs.that_wrote(input, STAGE)
end

---@param stored warrant.StoredRun
---@param path any
---@return string? path If the run read that file, and it is still as it was.
function stored_runs.unchanged_input(stored, path)
  local is_read, digest = pcall(fs.digest, path)
  for _, input in ipairs(is_read and stored.manifest.provenance.inputs or {}) do
    if input.sha256 == digest then
      return path
    end
  end
end

---The corpus that a run used, if it is still as it was.
---@param stored? warrant.StoredRun
---@return string?
function stored_runs.corpus_of(stored)
  local provenance = stored and stored.manifest.provenance
  if stored and provenance then
    return stored_runs.unchanged_input(stored, stored.manifest.payload.corpus or provenance.flags.corpus)
  end
end

return stored_runs
