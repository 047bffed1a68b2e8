---The note of the newest adapter, and what `--adapter` stands for.

local fs = require("warrant.fs")
local json = require("warrant.json")
local run = require("warrant.run")

local adapters = {}

local NOTE = "adapters/latest.json"
local THINKERS_NOTE = "runs/latest_tinker_adapter.json"
local FORMAT = 1

---@class claims.AdapterNote
---@field adapter_name string
---@field adapter_path string A PEFT folder, or a `tinker://` path.
---@field base_model string
---@field timestamp string
---@field task? string That of its training rows.
---@field run_id? string
---@field file? string Where the note was read.

---@param path string
---@return boolean
function adapters.is_on_tinker(path)
  return path:find("^tinker://") ~= nil
end

---@param note claims.AdapterNote
function adapters.note(note)
  local stored = { format = FORMAT }
  for name, value in pairs(note) do
    stored[name] = value
  end
  fs.write(NOTE, json.encode(stored, { pretty = true }) .. "\n")
end

---@param path string
---@param field string One that it must have.
---@return table
local function read_object(path, field)
  local is_read, object = pcall(json.decode, fs.read(path))
  if not is_read or json.type(object) ~= "object" or type(object[field]) ~= "string" then
    run.stop(("%s: %s"):format(path, is_read and "it has no " .. field or object))
  end
  return object
end

---Thinker writes times with and without separators, all in UTC.
---@param note claims.AdapterNote
---@return string
local function sortable_time(note)
  return (tostring(note.timestamp):gsub("%D", "")):sub(1, 14)
end

---Of ours and Thinker's, the newer.
---@return claims.AdapterNote?
function adapters.latest()
  local newest
  for _, path in ipairs({ NOTE, THINKERS_NOTE }) do
    local note = fs.exists(path) and read_object(path, "adapter_path")
    if note and (tonumber(note.format) or 0) > FORMAT then
      run.stop(path .. " was written by a newer warrant")
    elseif note and (not newest or sortable_time(note) > sortable_time(newest)) then
      newest, note.file = note, path
    end
  end
  return newest
end

---@class claims.Writer
---@field spec string
---@field adapter? string A PEFT folder or hub name.
---@field task? string The one that it was trained for, if that is known.

---The model that has an adapter.
---@param adapter string `latest`, a PEFT folder or hub name, or a `tinker://` path.
---@param provider? string By default the base that the adapter names.
---@return claims.Writer
function adapters.writer(adapter, provider)
  local note = {}
  if adapter == "latest" then
    note = adapters.latest() or run.stop("no adapter has been trained in this folder; `warrant claims train` makes one")
    adapter = note.adapter_path
    run.log(("the newest adapter is %s, of %s"):format(adapter, note.timestamp))
  end
  if adapters.is_on_tinker(adapter) then
    if provider and not provider:lower():find("^tinker") then
      run.misuse(("%s is on Tinker, and cannot be used with %s"):format(adapter, provider))
    end
    return { spec = "tinker:" .. adapter .. ((provider or ""):match("@https?://.*") or ""), task = note.task }
  end
  local config = fs.join(adapter, "adapter_config.json")
  if not provider and not fs.exists(config) then
    run.stop(("there is no %s; for an adapter on the hub, name its base with --provider"):format(config))
  end
  local spec = provider or "local:" .. read_object(config, "base_model_name_or_path").base_model_name_or_path
  return { spec = spec, adapter = adapter, task = note.task }
end

return adapters
