-- Reads files whose rows hold SNOs: the rows of an evaluation, or a population.

local intake = require("warrant.intake")
local json = require("warrant.json")
local row_fields = require("claims.datasets.row_fields")
local run = require("warrant.run")

local sno_rows = {}

local expect = row_fields.expect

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
local function check_fields(row, place)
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
function sno_rows.has_failed(row)
  return type(row.completion) ~= "string" and row.error ~= nil and row.error ~= json.null and row.error ~= false
end

---Rows of ours or of the Python tool Thinker. The second row of a claim has the id `CLAIM#2`, as in `claims eval`.
---@param path string
---@return { id: string|integer, row: table }[]
function sno_rows.read_evaluated(path)
  local items, counts = {}, {}
  for row, line in intake.rows(path, { "completion", "claim_id" }) do
    local place = path .. ":" .. line
    local is_evaluated = row.validation or row.chirality or row.error
    expect(is_evaluated, place, "this is not a row of an evaluation; `claims eval --completions FILE` makes those")
    expect(row.claim_id ~= nil, place, "the row has no 'claim_id'")
    check_fields(row, place)
    local key = row_fields.id(row.claim_id, place)
    counts[key] = (counts[key] or 0) + 1
    table.insert(items, { id = counts[key] == 1 and row.claim_id or ("%s#%d"):format(key, counts[key]), row = row })
  end
  expect(#items > 0, path, "the file has no rows")
  return items
end

---Each row gets an `id` of its own, which it keeps in a grown population. The second `7` is `7#2`.
---@param path string
---@return table[]
function sno_rows.read_population(path)
  local rows, counts = {}, {}
  for row, line in intake.rows(path, { "completion" }) do
    local place = path .. ":" .. line
    expect(row.completion ~= nil or row.validation or row.error, place, "the row has no SNO in 'completion'")
    check_fields(row, place)
    row.id = row.id ~= json.null and row.id or row.claim_id ~= json.null and row.claim_id or line
    local key = row_fields.id(row.id, place)
    while counts[key] do
      counts[key] = counts[key] + 1
      key = ("%s#%d"):format(key, counts[key])
      row.id = key
    end
    counts[key], row.claim_id = 1, row.claim_id or row.id
    table.insert(rows, row)
  end
  return rows
end

return sno_rows
