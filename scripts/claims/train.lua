local Checkpoints = require("claims.train.checkpoints")
local adapter_folder = require("claims.train.adapter_folder")
local adapters = require("claims.train.adapters")
local file_validation = require("claims.train.file_validation")
local fs = require("warrant.fs")
local json = require("warrant.json")
local loop = require("claims.train.loop")
local lora = require("claims.train.lora")
local rows = require("claims.train.rows")
local run = require("warrant.run")
local schedule = require("claims.train.schedule")
local train = require("warrant.train")
local trained_claims = require("claims.train.trained_claims")

local LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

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
  return backend and flags.model or (flags.backend or "local") .. ":" .. (flags.model or LOCAL_MODEL)
end

---@param steps table[]
---@return table<string, any>
local function metrics_of(steps)
  local last, tokens, seconds, last_losses = steps[#steps], 0, 0, { sum = 0, count = 0 }
  for _, step in ipairs(steps) do
    tokens, seconds = tokens + step.num_tokens, seconds + step.seconds
    if step.epoch == last.epoch then
      last_losses.sum, last_losses.count = last_losses.sum + step.loss, last_losses.count + 1
    end
  end
  return {
    first_loss = steps[1].loss,
    final_loss = last.loss,
    last_epoch_loss = last_losses.sum / last_losses.count,
    citation_invalid_rate = last.citation_invalid_rate,
    total_steps = #steps,
    total_tokens = tokens,
    tokens_per_second = seconds > 0 and tokens / seconds or json.null,
  }
end

---@type warrant.Command
return {
  about = "Train a LoRA adapter on validated rows, here or on Tinker. The same command resumes it",
  flags = file_validation.with_flags({
    data = { default = file_validation.SAMPLE, help = "rows of {prompt, completion, metadata}" },
    claims = { help = "the gold claims to check them against [default: those beside the data]" },
    corpus = { help = "their documents [default: corpus.jsonl beside the data]" },
    limit = { type = "integer", min = 1, help = "only the first rows" },
    backend = { choices = { "local", "tinker" }, help = "[default: local]" },
    model = { help = ("the base model [default here: %s]"):format(LOCAL_MODEL) },
    adapter = {
      help = "to start from: a PEFT folder, a checkpoint on Tinker, or latest; its rank, alpha and targets hold",
    },
    output = { help = "the adapter's folder, or on Tinker its name [default: one in adapters/]" },
    epochs = { default = 3, type = "integer", min = 1 },
    batch_size = { default = 8, type = "integer", min = 1, help = "rows in a step; memory does not grow with it" },
    learning_rate = { default = 2e-4, min = 0 },
    schedule = { default = "constant", choices = { "constant", "linear", "cosine" }, help = "of the learning rate" },
    warmup_steps = { default = 0, type = "integer", min = 0 },
    clip = { default = 1.0, min = 0, help = "the greatest norm of a step's gradient; 0 is none" },
    weight_decay = { default = 0.0, min = 0 },
    citation_validity_weight = { default = 5.0, min = 0, help = "more weight for cited ids, and against wrong ones" },
    rank = { type = "integer", min = 1, help = ("[default: %d]"):format(lora.usual.rank) },
    alpha = { type = "number", min = 0, help = ("[default: %g]"):format(lora.usual.alpha) },
    targets = {
      type = "list",
      help = ("of q, k, v, o, gate, up and down [default: %s]"):format(table.concat(lora.usual.targets, ",")),
    },
    quantize = { default = false, help = "hold the frozen weights in 4 bits" },
    checkpointing = { type = "boolean", help = "compute layers twice to save memory [default: past 1 GiB]" },
    checkpoint_every = { type = "integer", min = 1, help = "steps between saves [default: 1, on Tinker 20]" },
    resume = { default = true, help = "go on from the checkpoint of a run with the same data and settings" },
    sample_every = { default = 20, type = "integer", min = 0, help = "steps between checks of citations; 0 is none" },
    samples = { default = 8, type = "integer", min = 1, help = "in each of those" },
  }),

  main = function(flags)
    local all = rows.read(flags)
    local trainer = train.open(spec_of(flags), {
      rank = flags.rank or lora.usual.rank,
      alpha = flags.alpha or lora.usual.alpha,
      targets = flags.targets or lora.usual.targets,
      quantize = flags.quantize,
      -- A switch that is not given is false, which would mean never.
      checkpointing = flags.checkpointing or nil,
    })
    local is_local = trainer.provider == "local"
    if flags.output and is_local then
      adapter_folder.check("--output", flags.output)
    end
    local newest = flags.adapter == "latest" and adapters.require_latest()
    local start = newest and (newest.checkpoint or newest.adapter_path) or flags.adapter
    if start then
      lora.check_against(flags, start)
      trainer:load(start)
    end
    local training = { trainer = trainer, rows = all, plan = schedule.plan(all, flags), flags = flags }
    local keys, tokens = loop.survey(training)
    local key = keys[#keys]
    local _ <close> = run.lock("train " .. key, { wait = false })
      or run.stop("another process is at this same training")
    local checkpoints = Checkpoints.open(keys, flags.resume)
    local name = fs.name(flags.output or "") or ("%s-%s"):format(fs.name(trainer.name) or "adapter", key)
    local place = is_local and (flags.output or fs.join("adapters", name)) or name:gsub("[^%w_.-]", "-")
    local is_default_folder = is_local and not flags.output
    local is_saved = is_default_folder and #checkpoints.rows == #training.plan and adapter_folder.is_intact(place)
    if is_default_folder and not is_saved then
      adapter_folder.check("claims train", place)
    end
    trained_claims.record(all, start)
    local steps = #training.plan == 1 and "1 step" or #training.plan .. " steps"
    run.log(("training %s on %d rows, in %s"):format(trainer.name, #all, steps))
    loop.run(training, checkpoints, tokens, fs.join(run.dir(), "steps.jsonl"))

    if is_local and not is_saved then
      adapter_folder.save(trainer, place)
    end
    local note = {
      adapter_name = name,
      adapter_path = is_local and place or trainer:save(place),
      base_model = trainer.name,
      timestamp = os.date("!%Y-%m-%dT%H:%M:%SZ") --[[@as string]],
      task = all[1].task,
      run_id = run.id(),
      endpoint = adapters.endpoint_of(flags.model),
      checkpoint = not is_local and checkpoints.newest.path or nil,
    }
    adapters.note(note)
    run.record({
      adapter_name = name,
      adapter_path = note.adapter_path,
      adapter_sha256 = is_local and adapter_folder.digest(place) or nil,
      base_model = trainer.name,
      backend = trainer.provider,
      endpoint = note.endpoint,
      checkpoint = note.checkpoint,
      task = note.task,
      training_rows = #all,
      metrics = metrics_of(checkpoints.rows),
    })
    run.log(("the adapter is %s; `warrant claims eval` scores it"):format(note.adapter_path))
  end,
}
