-- The checkpoints that a training run resumes from. Their folder is named by a digest of all that the adapter depends
-- on.

local adapters = require("claims.train.adapters")
local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local run = require("warrant.run")

local ROOT = "adapters/checkpoints"
local FORMAT = 2
local LOG = "steps.jsonl"

---@class claims.Checkpoint
---@field step integer
---@field path string

---@class claims.Checkpoints
---@field folder string
---@field rows table[] Of the steps that have been taken.
---@field logged integer How many of them this process has added to the folder's log.
---@field newest? claims.Checkpoint
---@field good? claims.Checkpoint The newest whose weights have given a finite loss.
local Checkpoints = {}
Checkpoints.__index = Checkpoints

---@param checkpoint? claims.Checkpoint
---@return claims.Checkpoint?
local function if_present(checkpoint)
  return checkpoint and adapters.is_present(checkpoint.path) and checkpoint or nil
end

---Of several rows for one step, the last counts.
---@param folder string
---@param state table In format 1 it has the rows itself.
---@return table[]
local function stored_rows(folder, state)
  local by_step, rows, path = state.rows or {}, {}, fs.join(folder, LOG)
  for _, row in ipairs(fs.exists(path) and jsonl.read(path, { resume = true }) or {}) do
    by_step[row.global_step] = row
  end
  for step, row in ipairs(by_step) do
    rows[step] = row
  end
  return rows
end

---Takes the furthest checkpoint of this run, or of one that it begins with, such as one of fewer epochs.
---@param keys string[] Of each step.
---@param resumes boolean
---@return claims.Checkpoints
function Checkpoints.open(keys, resumes)
  local self = setmetatable({ folder = fs.join(ROOT, keys[#keys]), rows = {}, logged = 0 }, Checkpoints)
  for step = resumes and #keys or 0, 1, -1 do
    local path = fs.join(ROOT, keys[step], "state.json")
    local state = fs.exists(path) and adapters.read_json(path, FORMAT) or {}
    local newest = if_present(state.newest) or if_present(state.good)
    local rows = newest and newest.step > #self.rows and stored_rows(fs.join(ROOT, keys[step]), state) or {}
    if newest and newest.step <= #rows then
      self.newest, self.good, self.rows = newest, if_present(state.good), table.move(rows, 1, newest.step, 1, {})
    end
  end
  return self
end

---Logs the new rows, writes the state, and then removes the weights that it no longer names.
function Checkpoints:commit()
  -- From the last that was logged, which may have been given its samples since.
  for step = math.max(self.logged, 1), #self.rows do
    jsonl.append(fs.join(self.folder, LOG), self.rows[step])
  end
  self.logged = #self.rows
  local state = { format = FORMAT, newest = self.newest, good = self.good }
  fs.write(fs.join(self.folder, "state.json"), json.encode(state))
  for _, path in ipairs(fs.list(self.folder)) do
    local is_named = path == (self.newest or {}).path or path == (self.good or {}).path
    if fs.is_dir(path) and not is_named then
      fs.remove(path, { recursive = true })
    end
  end
end

---@param trainer warrant.Trainer
function Checkpoints:restore(trainer)
  if self.newest then
    local is_loaded, why = pcall(trainer.load, trainer, self.newest.path, { optimizer = true })
    if not is_loaded then
      run.stop(("cannot resume: %s; --no-resume starts again"):format(why))
    end
    run.log(("steps 1 to %d are taken from %s"):format(self.newest.step, self.newest.path))
  end
end

---Saves a checkpoint after the last step in `rows`.
---@param trainer warrant.Trainer
function Checkpoints:save(trainer)
  local name = "step-" .. #self.rows
  local path = trainer:save(trainer.provider == "local" and fs.join(self.folder, name) or name, { optimizer = true })
  self.newest = { step = #self.rows, path = path }
  self:commit()
end

---@return boolean
function Checkpoints:is_confirmed()
  return (self.newest or {}).step == (self.good or {}).step
end

---The weights after the newest checkpoint's step, or a later one, have given a finite loss.
function Checkpoints:confirm()
  if not self:is_confirmed() then
    self.good = self.newest
    self:commit()
  end
end

---@return string advice
function Checkpoints:fall_back()
  if not self:is_confirmed() then
    self.newest = self.good
    self:commit()
  end
  return self.good and ("the last good checkpoint, after step %d, is %s"):format(self.good.step, self.good.path)
    or "there is no good checkpoint yet"
end

return Checkpoints
