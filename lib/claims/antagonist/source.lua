---Finds and reads the evaluation that `claims antagonist` and `claims pairs` start from.

local fs = require("warrant.fs")
local inputs = require("claims.inputs")
local intake = require("warrant.intake")
local json = require("warrant.json")
local run = require("warrant.run")

local source = {}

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
---@param file_of fun(stored: warrant.StoredRun): any
---@return warrant.StoredRun?
function source.run_behind(path, stage, file_of)
  local digest = fs.exists(path) and not fs.is_dir(path) and fs.size(path) > 0 and fs.digest(path)
  for _, stored in ipairs(digest and run.list(stage) or {}) do
    local own = file_of(stored)
    if type(own) == "string" and fs.exists(own) and fs.size(own) == fs.size(path) and fs.digest(own) == digest then
      -- Found again by its id, which records that this run leans on it.
      return run.find(stored.id)
    end
  end
end

---The rows to read, and the run that made them if this workspace has it.
---@param input? string
---@return string path, warrant.StoredRun? evaluation
function source.locate(input)
  if not input then
    local latest = run.latest(STAGE)
    if not (latest and latest.rows) then
      run.stop("there is no evaluation here: give --input FILE, or run `warrant claims eval --baseline gold` first")
    end
    ---@cast latest -nil
    return copy_of(latest) or assert(latest.rows), latest
  end
  return input, source.run_behind(input, STAGE, function(stored)
    return stored.rows
  end)
end

---@param stored warrant.StoredRun
---@param path any
---@return string? path If the run read that file, and it is still as it was.
function source.unchanged(stored, path)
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
function source.corpus_of(stored)
  if stored and stored.manifest.provenance then
    return source.unchanged(stored, stored.manifest.payload.corpus or stored.manifest.provenance.flags.corpus)
  end
end

---What a row's fields must be, where they are not null.
local TYPES = {
  { "completion", "string" },
  { "doc_ids", "array" },
  { "validation", "object" },
  { "validation", "boolean", "citation_valid" },
  { "validation", "number", "entailment_score" },
  { "validation", "array", "unsupported_evidence" },
  { "chirality", "object" },
  { "chirality", "number", "score" },
  { "chirality", "number", "evidence_overlap" },
  { "chirality", "boolean", "polarity_conflict" },
}

---Stops the run at a field of the wrong type, and gives a sheet's cells their types.
---@param row table
---@param place string
function source.check_fields(row, place)
  for name, read in pairs({ beta1 = intake.number, generation = intake.number, truncated = intake.boolean }) do
    local value = read(row[name], place, name)
    row[name] = value == nil and row[name] and json.null or value
  end
  for _, rule in ipairs(TYPES) do
    local outer, wanted, inner = table.unpack(rule)
    local value = row[outer]
    if inner and type(value) == "table" then
      value = value[inner]
    end
    if value ~= nil and value ~= json.null and json.type(value) ~= wanted then
      run.stop(("%s: '%s' must be a JSON %s, not %s"):format(place, inner or outer, wanted, json.encode(value)))
    end
  end
end

---A column named `error` may hold anything. It tells of a failed generation only in a row that has no SNO.
---@param row table
---@return boolean
function source.has_failed(row)
  return type(row.completion) ~= "string" and row.error ~= nil and row.error ~= json.null and row.error ~= false
end

---Rows of ours or of the Python tool Thinker. The second row of a claim has the id `CLAIM#2`, as in `claims eval`.
---@param path string
---@return { id: string|integer, row: table }[]
function source.rows(path)
  local items, counts = {}, {}
  for row, line in intake.rows(path, { "completion", "claim_id" }) do
    local place = path .. ":" .. line
    if not (row.validation or row.chirality or row.error) then
      run.stop(place .. ": this is no row of an evaluation; `claims eval --completions FILE` makes those")
    elseif row.claim_id == nil then
      run.stop(place .. ": the row has no 'claim_id'")
    end
    source.check_fields(row, place)
    local key = inputs.key(row.claim_id, place)
    counts[key] = (counts[key] or 0) + 1
    table.insert(items, { id = counts[key] == 1 and row.claim_id or ("%s#%d"):format(key, counts[key]), row = row })
  end
  if #items == 0 then
    run.stop(path .. ": the file has no rows")
  end
  return items
end

return source
