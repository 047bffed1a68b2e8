---Brings a saved paper up to date with its input. What the input gave last time shows which changes are the user's.

local asking = require("ideas.asking")
local fs = require("warrant.fs")
local json = require("warrant.json")
local records = require("warrant.records")
local titles = require("ideas.titles")

local merge = {}

local FOLDER = ".warrant/ingested"

---@alias ideas.FieldDigests table<string, string> Of a record's fields that are not blank, by name.

---What the input gave for a paper.
---@class ideas.LastInput
---@field identity? ideas.Identity
---@field fields ideas.FieldDigests
---@field sources table<string, ideas.FieldDigests> By id.

---@param value any
---@return string?
local function digest_of(value)
  return value ~= nil and value ~= json.null and value ~= "" and asking.fingerprint(value) or nil
end

---@param record table
---@return ideas.FieldDigests
local function digests_of(record)
  local digests = {}
  for name, value in pairs(record) do
    digests[name] = name ~= "sources" and digest_of(value) or nil
  end
  return digests
end

---@param path string Of a paper.
---@return string
local function receipt_path(path)
  return fs.join(FOLDER, asking.fingerprint((path:gsub("^%./", ""))) .. ".json")
end

---@param record table As the input gives it.
---@param identity ideas.Identity
---@return ideas.LastInput
function merge.fingerprints(record, identity)
  local sources = {}
  for _, source in ipairs(record.sources) do
    sources[source.source_id] = digests_of(source)
  end
  return { identity = identity, fields = digests_of(record), sources = sources }
end

---@param path string Of a paper.
---@param receipt ideas.LastInput
function merge.save_last_input(path, receipt)
  fs.write(receipt_path(path), json.encode(receipt))
end

---@param path string Of a paper.
---@return ideas.LastInput receipt With none, an empty one, by which all that the file has is the user's.
function merge.last_input(path)
  local place = receipt_path(path)
  return fs.exists(place) and json.decode(fs.read(place, { resume = true })) or { fields = {}, sources = {} }
end

---@class ideas.MergeState
---@field overwrite boolean The input's values replace the user's.
---@field conflicts string[] The fields that both have changed.

---@param saved table Changed in place.
---@param given table
---@param last ideas.FieldDigests
---@param update ideas.MergeState
---@param owner string
local function merge_fields(saved, given, last, update, owner)
  for name, value in pairs(given) do
    if name ~= "sources" and not (name == "idea" and type(saved.idea) == "table") then
      local old, new = digest_of(saved[name]), digest_of(value)
      if new and (old == last[name] or update.overwrite) or not new and saved[name] == nil then
        saved[name] = value
      elseif new and new ~= old and new ~= last[name] then
        table.insert(update.conflicts, ("the %s of %s"):format(name, owner))
      end
    end
  end
end

---@param saved table
---@param given? table
---@param last? ideas.FieldDigests
---@param update ideas.MergeState
---@return table? source
local function merged_source(saved, given, last, update)
  local is_untouched = last ~= nil and json.encode(digests_of(saved)) == json.encode(last)
  if not given then
    return not is_untouched and saved or nil
  end
  local is_same_work = titles.read(given.title).key == titles.read(tostring(saved.title)).key
    or digest_of(given.title) == (last or {}).title
  if is_same_work then
    merge_fields(saved, given, last or {}, update, "source " .. given.source_id)
  elseif is_untouched or update.overwrite then
    return given
  else
    table.insert(update.conflicts, "source " .. given.source_id)
  end
  return saved
end

---The input's changes are taken where the user has made none. The user's edits, additions and deletions stay.
---@param saved table Changed in place.
---@param given table
---@param last ideas.LastInput
---@param overwrite boolean
---@return string[] conflicts Where both have made a change, and the user's stays.
function merge.apply(saved, given, last, overwrite)
  local update, unplaced, sources = { overwrite = overwrite, conflicts = {} }, {}, {}
  merge_fields(saved, given, last.fields, update, "the paper")
  for _, source in ipairs(given.sources) do
    unplaced[source.source_id] = source
  end
  for _, source in ipairs(saved.sources) do
    local id = records.id(source.source_id) or titles.slug(source.title, source.year)
    sources[#sources + 1], unplaced[id] = merged_source(source, unplaced[id], last.sources[id], update), nil
  end
  for _, source in ipairs(given.sources) do
    local was_deleted = last.sources[source.source_id] and not overwrite
    sources[#sources + 1] = not was_deleted and unplaced[source.source_id] or nil
  end
  saved.sources = sources
  table.sort(update.conflicts)
  return update.conflicts
end

return merge
