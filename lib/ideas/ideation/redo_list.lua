-- The episodes that a `--redo` has yet to run again. They look finished, so only this list lets it continue after a
-- kill.

local fs = require("warrant.fs")
local json = require("warrant.json")
local paths = require("ideas.study.paths")
local run = require("warrant.run")

local redo_list = {}

---@param runs_dir string
---@return string
local function path_of(runs_dir)
  return fs.join(runs_dir, paths.redo_folder, "wanted.json")
end

---@param runs_dir string
---@return table<string, string> versions The version of each episode to replace, by key.
local function read(runs_dir)
  return fs.exists(path_of(runs_dir)) and json.decode(fs.read(path_of(runs_dir), { resume = true })) or {}
end

---@param runs_dir string
---@return warrant.Lock?
local function lock(runs_dir)
  return run.lock("ideas redraws " .. (fs.name(runs_dir) or runs_dir))
end

---@param runs_dir string
---@return table<string, string> versions The version of each episode to replace, by key.
function redo_list.read(runs_dir)
  local _ <close> = fs.exists(path_of(runs_dir)) and lock(runs_dir) or nil
  return read(runs_dir)
end

---@param runs_dir string
---@param changes table<string, string|false> Versions to list, by key, and false for those that are replaced.
function redo_list.update(runs_dir, changes)
  if not next(changes) then
    return
  end
  local _ <close> = lock(runs_dir)
  local versions = read(runs_dir)
  for key, version in pairs(changes) do
    versions[key] = version or nil
  end
  if next(versions) then
    fs.write(path_of(runs_dir), json.encode(versions))
  elseif fs.exists(path_of(runs_dir)) then
    fs.remove(path_of(runs_dir))
  end
end

return redo_list
