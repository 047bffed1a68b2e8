-- Records which adapter is the newest, and resolves `--adapter` to a model.

local fs = require("warrant.fs")
local json = require("warrant.json")
local lists = require("claims.lists")
local run = require("warrant.run")

local adapters = {}

local LATEST = "adapters/latest.json"
local THINKERS_LATEST = "runs/latest_tinker_adapter.json"
local FORMAT = 1

---@class claims.AdapterRecord
---@field adapter_name string
---@field adapter_path string A PEFT folder, or a `tinker://` path.
---@field base_model string
---@field timestamp string
---@field task? string That of its training rows.
---@field run_id? string
---@field endpoint? string The base URL that `--model` named.
---@field checkpoint? string On Tinker, what training can start from.
---@field format? integer
---@field file? string Where the record was read.

---@param path string
---@return boolean
function adapters.is_on_tinker(path)
  return path:find("^tinker://") ~= nil
end

---An adapter on Tinker is assumed to be there.
---@param path string
---@return boolean
function adapters.is_present(path)
  return adapters.is_on_tinker(path) or fs.is_dir(path)
end

---@param spec? string
---@return string? url
function adapters.endpoint_of(spec)
  return (spec or ""):match("@(https?://.*)")
end

---@param model string A base model, or a `tinker://` path.
---@param endpoint? string
---@return string
function adapters.tinker_spec(model, endpoint)
  return "tinker:" .. model .. (endpoint and "@" .. endpoint or "")
end

---@param record claims.AdapterRecord
function adapters.save_latest(record)
  record.format = FORMAT
  fs.write(LATEST, json.encode(record, { pretty = true }) .. "\n")
end

---Reads a file that training wrote.
---@param path string
---@param format? integer The newest that can be read.
---@return table
function adapters.read_json(path, format)
  local is_read, object = pcall(json.decode, fs.read(path, { lossy = true, resume = true }))
  if not is_read or json.type(object) ~= "object" then
    run.stop(("%s is damaged: %s"):format(path, is_read and "it holds no object" or object))
  elseif format and (tonumber(object.format) or 0) > format then
    run.stop(path .. " was written by a newer warrant")
  end
  return object
end

---@param object table
---@param field string
---@param path string
---@return string
local function text_in(object, field, path)
  return type(object[field]) == "string" and object[field] or run.stop(("%s has no %s"):format(path, field))
end

---Thinker writes times with and without separators, all in UTC.
---@param record claims.AdapterRecord
---@return string
local function sortable_time(record)
  return (tostring(record.timestamp):gsub("%D", "")):sub(1, 14)
end

---The newer of this workspace's last adapter and that of the Python tool Thinker.
---@return claims.AdapterRecord?
function adapters.latest()
  local newest
  for _, path in ipairs({ LATEST, THINKERS_LATEST }) do
    local record = fs.exists(path) and adapters.read_json(path, FORMAT)
    if record then
      record.adapter_path, record.file = text_in(record, "adapter_path", path), path
      newest = (not newest or sortable_time(record) > sortable_time(newest)) and record or newest
    end
  end
  return newest
end

---As `latest`, but stops the run if there is none.
---@return claims.AdapterRecord
function adapters.require_latest()
  return adapters.latest() or run.stop("no adapter has been trained in this folder; `warrant claims train` makes one")
end

---The newest run of `claims train` in this workspace that made an adapter.
---@param adapter string A PEFT folder, or a path on Tinker.
---@return warrant.StoredRun?
function adapters.training_run(adapter)
  local found = lists.find(run.list("claims-train"), function(stored)
    local made = stored.manifest.payload
    local is_named = made.checkpoint == adapter or made.adapter_path == adapter
    return is_named or type(made.adapter_path) == "string" and fs.is_same(made.adapter_path, adapter)
  end)
  -- Only a run that was asked for by its id is there in a replay.
  return found and run.find(found.id)
end

---@class claims.Generator
---@field spec string
---@field adapter? string A PEFT folder or hub name.
---@field trained? string The folder or `tinker://` path that training made.
---@field task? string The one that it was trained for, if that is known.

---The model spec and adapter that `--adapter` and `--provider` name together.
---@param adapter string `latest`, a PEFT folder or hub name, or a `tinker://` path.
---@param provider? string By default the base that the adapter names.
---@return claims.Generator
function adapters.resolve(adapter, provider)
  local record = {}
  if adapter == "latest" then
    record = adapters.require_latest()
    adapter = record.adapter_path
    if not adapters.is_present(adapter) then
      run.stop(("the newest adapter, %s, is no longer there; name one with --adapter"):format(adapter))
    end
    run.log(("the newest adapter is %s, of %s"):format(adapter, record.timestamp))
  end
  local stored = not record.task and adapters.training_run(adapter)
  local task = stored and stored.manifest.payload.task or record.task
  if adapters.is_on_tinker(adapter) then
    if provider and not provider:lower():find("^tinker") then
      run.misuse(("%s is on Tinker, and cannot be used with %s"):format(adapter, provider))
    end
    local endpoint = adapters.endpoint_of(provider) or record.endpoint
    return { spec = adapters.tinker_spec(adapter, endpoint), trained = adapter, task = task }
  end
  local config = fs.join(adapter, "adapter_config.json")
  if not provider and not fs.exists(config) then
    run.stop(("there is no %s; for an adapter on the hub, name its base with --provider"):format(config))
  end
  local spec = provider or ("local:" .. text_in(adapters.read_json(config), "base_model_name_or_path", config))
  return { spec = spec, adapter = adapter, trained = adapter, task = task }
end

return adapters
