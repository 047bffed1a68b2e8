-- Merges a changed input into a saved paper. Digests of the previous input show which differences are the user's edits.

local asking = require("ideas.asking")
local fs = require("warrant.fs")
local json = require("warrant.json")
local records = require("warrant.records")
local titles = require("ideas.titles")

local merge = {}

local FOLDER = ".warrant/ingested"

---@alias ideas.FieldDigests table<string, string> A digest of each field that is not blank, by name.

---Digests of what the input last gave for a paper.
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

---@param path string The paper's file.
---@return string
local function last_input_path(path)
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

---@param path string The paper's file.
---@param last_input ideas.LastInput
function merge.save_last_input(path, last_input)
  fs.write(last_input_path(path), json.encode(last_input))
end

---@param path string The paper's file.
---@return ideas.LastInput last_input Empty for an unknown paper, all of whose fields then count as the user's.
function merge.last_input(path)
  local place = last_input_path(path)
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

---Takes the input's changes where the user has made none. The user's edits, additions and deletions stay.
---@param saved table Changed in place.
---@param given table
---@param last ideas.LastInput
---@param overwrite boolean
---@return string[] conflicts The fields that both have changed. The user's value stays.
function merge.apply(saved, given, last, overwrite)
  local update, unmatched, sources = { overwrite = overwrite, conflicts = {} }, {}, {}
  merge_fields(saved, given, last.fields, update, "the paper")
  for _, source in ipairs(given.sources) do
    unmatched[source.source_id] = source
  end
  for _, source in ipairs(saved.sources) do
    local id = records.id(source.source_id) or titles.slug(source.title, source.year)
    sources[#sources + 1], unmatched[id] = merged_source(source, unmatched[id], last.sources[id], update), nil
  end
  for _, source in ipairs(given.sources) do
    local was_deleted = last.sources[source.source_id] and not overwrite
    sources[#sources + 1] = not was_deleted and unmatched[source.source_id] or nil
  end
  saved.sources = sources
  table.sort(update.conflicts)
  return update.conflicts
end

return merge
