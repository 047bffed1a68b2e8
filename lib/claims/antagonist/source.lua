---Finds and reads the evaluation that `claims antagonist` and `claims pairs` start from.

local fs = require("warrant.fs")
local inputs = require("claims.inputs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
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
  local digest = fs.exists(input) and not fs.is_dir(input) and fs.size(input) > 0 and fs.digest(input)
  for _, stored in ipairs(digest and run.list(STAGE) or {}) do
    if stored.rows and fs.size(stored.rows) == fs.size(input) and fs.digest(stored.rows) == digest then
      -- Found again by its id, which records that this run leans on it.
      return input, run.find(stored.id)
    end
  end
  return input, nil
end

---The corpus that a run used, if it is still as it was.
---@param evaluation? warrant.StoredRun
---@return string?
function source.corpus_of(evaluation)
  local provenance = evaluation and evaluation.manifest.provenance
  if not provenance then
    return nil
  end
  local path = assert(evaluation).manifest.payload.corpus or provenance.flags.corpus
  local _, digest = pcall(fs.digest, path)
  for _, input in ipairs(provenance.inputs) do
    if input.sha256 == digest then
      return path
    end
  end
end

---What a row's fields must be, where they are not null.
local TYPES = {
  { "completion", "string" },
  { "doc_ids", "array" },
  { "validation", "object" },
  { "validation", "boolean", "citation_valid" },
  { "validation", "number", "entailment_score" },
  { "chirality", "object" },
  { "chirality", "number", "score" },
  { "chirality", "number", "evidence_overlap" },
  { "chirality", "boolean", "polarity_conflict" },
}

---@param row table
---@param place string
function source.check_fields(row, place)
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

---Rows of ours or of the Python tool Thinker. The second row of a claim has the id `CLAIM#2`, as in `claims eval`.
---@param path string
---@return { id: string|integer, row: table }[]
function source.rows(path)
  local items, counts = {}, {}
  for row, line in jsonl.rows(path) do
    local place = path .. ":" .. line
    if json.type(row) ~= "object" or not (row.validation or row.chirality or row.error) then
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
