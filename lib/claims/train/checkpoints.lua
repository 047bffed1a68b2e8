---What a training run can go on from. Each run has a folder, named by a digest of all that its adapter depends on.

local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local run = require("warrant.run")

local ROOT = "adapters/checkpoints"
local FORMAT = 1

---@class claims.Checkpoint
---@field step integer
---@field path string

---@class claims.Checkpoints
---@field folder string
---@field source? string The folder that it resumes from.
---@field newest? claims.Checkpoint
---@field good? claims.Checkpoint The newest whose weights have given a finite loss.
local Checkpoints = {}
Checkpoints.__index = Checkpoints

---@param path string
---@return { newest?: claims.Checkpoint, good?: claims.Checkpoint }
local function read_state(path)
  local is_read, state = pcall(json.decode, fs.read(path))
  if not is_read or json.type(state) ~= "object" or state.format ~= FORMAT then
    run.stop(path .. " is damaged, or from a newer warrant; --no-resume starts again")
  end
  return state
end

---A run that has none of its own takes those of the longest run that it begins with, such as one of fewer epochs.
---@param keys string[] Of each step.
---@param resumes boolean
---@return claims.Checkpoints
function Checkpoints.open(keys, resumes)
  local self = setmetatable({ folder = fs.join(ROOT, keys[#keys]) }, Checkpoints)
  for step = resumes and #keys or 0, 1, -1 do
    local folder = fs.join(ROOT, keys[step])
    local state = fs.exists(fs.join(folder, "state.json")) and read_state(fs.join(folder, "state.json")) or {}
    if state.newest then
      self.source, self.newest, self.good = folder, state.newest, state.good
      break
    end
  end
  return self
end

---Writes the state, and then removes the weights that it no longer names.
function Checkpoints:commit()
  fs.write(fs.join(self.folder, "state.json"), json.encode({ format = FORMAT, newest = self.newest, good = self.good }))
  for _, path in ipairs(fs.list(self.folder)) do
    local is_named = path == (self.newest or {}).path or path == (self.good or {}).path
    if fs.is_dir(path) and not is_named then
      fs.remove(path, { recursive = true })
    end
  end
end

---Loads the newest, and gives the rows of the steps before it.
---@param trainer warrant.Trainer
---@return table[]
function Checkpoints:restore(trainer)
  local rows = {}
  if self.newest then
    local path = fs.join(self.source, "steps.jsonl")
    local is_loaded, why = pcall(trainer.load, trainer, self.newest.path, { optimizer = true })
    local stored = fs.exists(path) and jsonl.read(path, { resume = true }) or {}
    if not is_loaded or #stored < self.newest.step then
      run.stop(("cannot resume: %s; --no-resume starts again"):format(is_loaded and path .. " is cut short" or why))
    end
    rows = table.move(stored, 1, self.newest.step, 1, {})
  end
  jsonl.write(fs.join(self.folder, "steps.jsonl"), rows)
  self:commit()
  return rows
end

---@param row table
function Checkpoints:note(row)
  jsonl.append(fs.join(self.folder, "steps.jsonl"), row)
end

---@param trainer warrant.Trainer
---@param step integer
function Checkpoints:save(trainer, step)
  local name = "step-" .. step
  local path = trainer:save(trainer.provider == "local" and fs.join(self.folder, name) or name, { optimizer = true })
  self.newest = { step = step, path = path }
  self:commit()
end

---The weights after the newest checkpoint's step, or a later one, have given a finite loss.
function Checkpoints:confirm()
  if self.newest and self.newest.step ~= (self.good or {}).step then
    self.good = self.newest
    self:commit()
  end
end

---@return string advice
function Checkpoints:fall_back()
  self.newest = self.good
  self:commit()
  return self.good and ("the last good checkpoint, after step %d, is %s"):format(self.good.step, self.good.path)
    or "there is no good checkpoint yet"
end

return Checkpoints
