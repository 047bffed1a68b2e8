-- Writes a cocoon to its store, and classifies the files of a store. Stores that Codette wrote are read too.

local fs = require("warrant.fs")
local json = require("warrant.json")
local listed_fields = require("audit.store.fields")
local run = require("warrant.run")
local schema = require("audit.schema")
local sealed = require("warrant.sealed")

local store = {}

local QUARANTINE = "quarantine/"
---A larger number cannot be a time in Unix seconds.
local LAST_TIME = 1e11

---@type warrant.Flag
store.flag = { default = "cocoons", help = "The folder of cocoons, which are the sealed records of answered questions" }

---@param v3 table
---@return string? cause Why its cocoon belongs in quarantine.
function store.suspicion(v3)
  return v3.echo_risk == "high" and "it repeats the question"
    or v3.perspective_collapse_detected == true and "its perspectives all say the same"
    or v3.cocoon_integrity == "failed" and "its record is too incomplete"
    or nil
end

---Whether the store lacks a ledger but has a cocoon of ours. That was sealed once, and may have been edited since.
---@param folder string
---@return boolean
local function has_lost_ledger(folder)
  if fs.exists(fs.join(folder, "ledger.jsonl")) then
    return false
  end
  for _, record in sealed.open(folder):files({ fields = { v3 = { format = true, lua_digests = true } } }) do
    local v3 = select(2, store.kind_of(record))
    if v3 and (v3.format or v3.lua_digests) then
      return true
    end
  end
  return false
end

---Checks and seals a record. One with no `v3` is accepted only as a legacy record, with a warning.
---@param folder string
---@param record table
---@param warn? fun(message: string) In place of `run.warn`.
---@return { path: string, sha256: string, head: string }
function store.write(folder, record, warn)
  local is_suspect = type(record.v3) == "table" and store.suspicion(record.v3) ~= nil
  local name = ("%s%s.json"):format(is_suspect and QUARANTINE or "", fs.safe_name(tostring(record.id)))
  local is_legacy = record.v3 == nil and record.type == "reasoning"
  local options = { schema = is_legacy and schema.legacy or schema.cocoon, adopt = not has_lost_ledger(folder) }
  local receipt = sealed.open(folder, options):write(name, record)
  if is_legacy then
    warn = warn or run.warn
    warn(("%s has no v3 block, so it records no checks"):format(receipt.path))
  end
  return receipt
end

---A summary of one file. A field is nil if the file lacks it, or has a value of the wrong type or range.
---@class audit.Entry
---@field name string Inside the store.
---@field kind "v3"|"flat"|"legacy"|"other"|"unreadable" A flat one is a `v3` with no wrapper.
---@field id string The record's id, or else the file's name.
---@field is_quarantined boolean
---@field problem? string Why it is unreadable.
---@field timestamp? number
---@field query? string
---@field execution_path? string
---@field echo_risk? string
---@field has_collapsed? boolean
---@field integrity? string
---@field score? number

---@param record any
---@return "v3"|"flat"|"legacy"|"other" kind, table? v3
function store.kind_of(record)
  if json.type(record) ~= "object" then
    return "other"
  elseif json.type(record.v3) == "object" and next(record.v3) then
    return "v3", record.v3
  elseif record.type == "reasoning" or record.type == "reasoning_v3" then
    return "legacy"
  elseif type(record.cocoon_id) == "string" and record.execution_path ~= nil then
    return "flat", record
  end
  return "other"
end

---The first of the values that has the type.
---@param wanted string
---@param first any
---@param second? any
---@return any
local function first_of_type(wanted, first, second)
  if type(first) == wanted then
    return first
  end
  return type(second) == wanted and second or nil
end

---@param name string
---@param record any
---@param problem? string
---@return audit.Entry
function store.entry(name, record, problem)
  local kind, v3 = store.kind_of(record)
  local outer, inner = kind ~= "other" and record or {}, v3 or {}
  local wrapped = first_of_type("table", outer.wrapped) or {}
  local timestamp = first_of_type("number", outer.timestamp, inner.timestamp)
  local score = first_of_type("number", inner.cocoon_integrity_score, outer.cocoon_integrity_score)
  return {
    name = name,
    kind = problem and "unreadable" or kind,
    id = first_of_type("string", outer.id, inner.cocoon_id) or fs.stem(name) or name,
    is_quarantined = name:sub(1, #QUARANTINE) == QUARANTINE,
    problem = problem,
    timestamp = timestamp and timestamp >= 0 and timestamp < LAST_TIME and timestamp or nil,
    query = first_of_type("string", inner.query, wrapped.query),
    execution_path = first_of_type("string", inner.execution_path, outer.execution_path),
    echo_risk = first_of_type("string", inner.echo_risk),
    has_collapsed = first_of_type("boolean", inner.perspective_collapse_detected),
    integrity = first_of_type("string", inner.cocoon_integrity, outer.cocoon_integrity),
    score = score and score >= 0 and score <= 1 and score or nil,
  }
end

---Reads one file at a time, in no order.
---@param folder string
---@return fun(): audit.Entry?
function store.entries(folder)
  if not fs.exists(folder) then
    run.warn(("there is no store %s; `warrant audit ask` makes it"):format(folder))
  end
  local next_file = sealed.open(folder):files({ fields = listed_fields })
  return function()
    local name, record, problem = next_file()
    return name and store.entry(name, record, problem)
  end
end

---An entry with no time counts as oldest.
---@param a audit.Entry
---@param b audit.Entry
---@return boolean
function store.is_newer(a, b)
  local first, second = a.timestamp or -math.huge, b.timestamp or -math.huge
  return first > second or first == second and a.name < b.name
end

---The name of the file that is named after this id, if there is one.
---@param folder string
---@param id string
---@return string?
function store.locate(folder, id)
  for _, name in ipairs({ fs.safe_name(id) .. ".json", QUARANTINE .. fs.safe_name(id) .. ".json" }) do
    if fs.exists(fs.join(folder, name)) then
      return name
    end
  end
end

return store
