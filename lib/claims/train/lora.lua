-- Opens the trainer of `claims train`, with the base model and the LoRA settings that the flags give.

local adapters = require("claims.train.adapters")
local fs = require("warrant.fs")
local lists = require("claims.lists")
local run = require("warrant.run")
local train = require("warrant.train")

local lora = {}

lora.local_model = "HuggingFaceTB/SmolLM2-135M-Instruct"

---The flags have no defaults of their own, so that it is known whether the user gave one.
lora.defaults = { rank = 16, alpha = 32.0, targets = { "q", "k", "v", "o" } }

---Each flag, and its name in PEFT's config.
local SETTINGS = { { "rank", "r" }, { "alpha", "lora_alpha" }, { "targets", "target_modules" } }

---One text for all ways to write a setting: 32 and 32.0, or `v,q` and PEFT's `q_proj, v_proj`.
---@param value any
---@return string?
local function normalized(value)
  if type(value) ~= "table" then
    return type(value) == "number" and ("%g"):format(value) or nil
  end
  local names = lists.distinct(lists.map(value, function(target)
    return (tostring(target):lower():match("[^.]*$"):gsub("_proj$", ""))
  end))
  table.sort(names)
  return table.concat(names, ",")
end

---An adapter that training starts from keeps its own settings, so a flag that asks for others is a usage error.
---@param flags table
---@param start string A PEFT folder, or a checkpoint on Tinker, whose settings cannot be seen.
local function check_against(flags, start)
  local path = fs.join(start, "adapter_config.json")
  local config = fs.exists(path) and adapters.read_json(path) or {}
  for _, setting in ipairs(SETTINGS) do
    local name, key = table.unpack(setting)
    local asked, own = normalized(flags[name]), normalized(config[key])
    if asked and not own then
      run.warn(("--%s is not used, since %s keeps its own"):format(name, start))
    elseif asked and asked ~= own then
      local form = "--%s is %s, but %s has %s; leave out --%s or --adapter"
      run.misuse(form:format(name, asked, start, own, name))
    end
  end
end

---`--model` may be a whole spec, as other commands take.
---@param flags table
---@return string
local function spec_of(flags)
  local backend = (flags.model or ""):match("^(local):") or (flags.model or ""):match("^(tinker):")
  if backend and backend ~= (flags.backend or backend) then
    run.misuse(("--backend is %s, and --model is %s"):format(flags.backend, flags.model))
  elseif flags.backend == "tinker" and not flags.model then
    run.misuse("--backend tinker needs --model, which is one of: " .. table.concat(train.tinker_models(), ", "))
  end
  return backend and flags.model or (flags.backend or "local") .. ":" .. (flags.model or lora.local_model)
end

---@param flags table
---@return warrant.Trainer
function lora.open_trainer(flags)
  return train.open(spec_of(flags), {
    rank = flags.rank or lora.defaults.rank,
    alpha = flags.alpha or lora.defaults.alpha,
    targets = flags.targets or lora.defaults.targets,
    quantize = flags.quantize,
    -- A switch that is not given is false, which would mean never.
    checkpointing = flags.checkpointing or nil,
  })
end

---Loads the adapter that `--adapter` names, if it names one.
---@param trainer warrant.Trainer
---@param flags table
---@return string? start
function lora.load_start(trainer, flags)
  local newest = flags.adapter == "latest" and adapters.require_latest()
  local start = newest and (newest.checkpoint or newest.adapter_path) or flags.adapter
  if start then
    check_against(flags, start)
    trainer:load(start)
  end
  return start
end

return lora
