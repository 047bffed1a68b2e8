-- Keeps the claims that an adapter was trained on out of its evaluation.

local adapters = require("claims.train.adapters")
local fs = require("warrant.fs")
local run = require("warrant.run")
local text = require("warrant.text")
local validate = require("warrant.validate")

local trained_claims = {}

---In the folder of a training run: a digest of each hypothesis, one on a line.
local FILE = "trained_claims.txt"

---Ids say nothing, since two files may both count from 1.
---@param claim string
---@return string
local function key_of(claim)
  return text.digest(text.fold(claim)):sub(1, 16)
end

---@param adapter? string
---@return string keys None if this workspace has no record of its training.
local function keys_of(adapter)
  local stored = adapter and adapters.training_run(adapter)
  local path = stored and fs.join(stored.dir, FILE)
  return path and fs.exists(path) and fs.read(path, { resume = true }) or ""
end

---Notes in this run's folder what it trains on.
---@param rows claims.TrainingRow[]
---@param start? string The adapter that it goes on from.
function trained_claims.record(rows, start)
  local lines = { keys_of(start) }
  for position, row in ipairs(rows) do
    lines[position + 1] = key_of(validate.sno(row.completion).hypothesis or "") .. "\n"
  end
  fs.write(fs.join(run.dir(), FILE), table.concat(lines))
end

---@param claims claims.Claim[]
---@param adapter? string
---@return claims.Claim[] # Those that it was not trained on.
function trained_claims.exclude(claims, adapter)
  local is_trained, others = {}, {}
  for key in keys_of(adapter):gmatch("%x+") do
    is_trained[key] = true
  end
  for _, claim in ipairs(claims) do
    others[#others + 1] = not (next(is_trained) and is_trained[key_of(claim.text)]) and claim or nil
  end
  return others
end

return trained_claims
