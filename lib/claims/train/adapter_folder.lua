-- The folder that a locally trained adapter goes to.

local adapters = require("claims.train.adapters")
local fs = require("warrant.fs")
local run = require("warrant.run")
local text = require("warrant.text")

local adapter_folder = {}

local WEIGHTS, CONFIG = "adapter_model.safetensors", "adapter_config.json"

---Not `fs.digest`, which would list the adapter among the run's inputs.
---@param folder string
---@return string? # Of its weights.
function adapter_folder.digest(folder)
  local file <close> = io.open(fs.join(folder, WEIGHTS), "rb")
  local bytes = file and file:read("a")
  return bytes and text.digest(bytes)
end

---Whether the folder still has the adapter that a training run left in it.
---@param folder string
---@return boolean
function adapter_folder.is_intact(folder)
  local stored = adapters.training_run(folder)
  return stored ~= nil
    and fs.exists(fs.join(folder, CONFIG))
    and stored.manifest.payload.adapter_sha256 == adapter_folder.digest(folder)
end

---Stops the run if the adapter could not be saved in this folder, so that this is known before hours of training.
---@param what string The flag that names it, or the command.
---@param folder string
function adapter_folder.check(what, folder)
  if folder == "" then
    run.misuse("--output is empty")
  elseif fs.exists(fs.join(folder, "config.json")) then
    run.stop(("%s %s holds a whole model; name a folder for the adapter alone"):format(what, folder))
  elseif fs.exists(folder) and not fs.is_dir(folder) then
    run.stop(("%s needs a folder, and %s is a file"):format(what, folder))
  end
  for _, name in ipairs({ WEIGHTS, CONFIG }) do
    run.check_output(what, fs.join(folder, name))
  end
end

---Both files are written before either is replaced.
---@param trainer warrant.Trainer
---@param folder string
function adapter_folder.save(trainer, folder)
  local staged = fs.join(run.dir(), "adapter")
  trainer:save(staged)
  for _, name in ipairs({ WEIGHTS, CONFIG }) do
    fs.move(fs.join(staged, name), fs.join(folder, name))
  end
  fs.remove(staged)
end

return adapter_folder
