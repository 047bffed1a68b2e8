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
local trained_claims = require("claims.train.trained_claims")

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
  about = "Train a LoRA adapter to write structured arguments (SNOs). Run it again to resume",
  flags = file_validation.with_flags({
    data = { default = file_validation.SAMPLE, help = "Rows of {prompt, completion, metadata}" },
    claims = { help = "The gold claims to check the rows against [default: the claims files in the same folder]" },
    corpus = { help = "The documents [default: corpus.jsonl in the same folder]" },
    limit = { type = "integer", min = 1, help = "Train on only this many rows, from the first" },
    backend = { choices = { "local", "tinker" }, help = "Train here, or on the Tinker service [default: local]" },
    model = { help = ("The base model [default for local training: %s]"):format(lora.local_model) },
    adapter = {
      help = "Start from this PEFT folder, Tinker checkpoint or latest. It keeps its rank, alpha and targets",
    },
    output = { help = "The adapter's folder, or its name on Tinker [default: a folder in adapters/]" },
    epochs = { default = 3, type = "integer", min = 1, help = "How many passes to make over the rows" },
    batch_size = { default = 8, type = "integer", min = 1, help = "Rows per step. It does not affect memory" },
    learning_rate = { default = 2e-4, min = 0, help = "The peak learning rate" },
    schedule = {
      default = "constant",
      choices = { "constant", "linear", "cosine" },
      help = "How the learning rate decays",
    },
    warmup_steps = { default = 0, type = "integer", min = 0, help = "Steps over which the learning rate rises" },
    clip = { default = 1.0, min = 0, help = "Clip each step's gradient to this norm; 0 turns clipping off" },
    weight_decay = { default = 0.0, min = 0, help = "AdamW's weight decay" },
    citation_validity_weight = {
      default = 5.0,
      min = 0,
      help = "Extra loss weight for cited ids, and against wrong ones",
    },
    rank = { type = "integer", min = 1, help = ("The LoRA rank [default: %d]"):format(lora.defaults.rank) },
    alpha = { type = "number", min = 0, help = ("The LoRA alpha [default: %g]"):format(lora.defaults.alpha) },
    targets = {
      type = "list",
      help = ("The projections to adapt, out of q, k, v, o, gate, up and down [default: %s]"):format(
        table.concat(lora.defaults.targets, ",")
      ),
    },
    quantize = { default = false, help = "Keep the frozen weights in 4 bits, to save memory" },
    checkpointing = { type = "boolean", help = "Save memory by recomputing activations [default: on above 1 GiB]" },
    checkpoint_every = { type = "integer", min = 1, help = "Steps between checkpoints [default: 1, or 20 on Tinker]" },
    resume = { default = true, help = "Continue from the checkpoint of a run with the same data and settings" },
    sample_every = {
      default = 20,
      type = "integer",
      min = 0,
      help = "Sample from the model and check its citations every so many steps; 0 means never",
    },
    samples = { default = 8, type = "integer", min = 1, help = "How many samples to draw each time" },
  }),

  main = function(flags)
    local training_rows = rows.read(flags)
    local trainer = lora.open_trainer(flags)
    local is_local = trainer.provider == "local"
    if flags.output and is_local then
      adapter_folder.check("--output", flags.output)
    end
    local start = lora.load_start(trainer, flags)
    local training =
      { trainer = trainer, rows = training_rows, plan = schedule.plan(training_rows, flags), flags = flags }
    local keys, tokens = loop.survey(training)
    local key = keys[#keys]
    local _ <close> = run.lock("train " .. key, { wait = false })
      or run.stop("another process is already running this same training")
    local checkpoints = Checkpoints.open(keys, flags.resume)
    local name = fs.name(flags.output or "") or ("%s-%s"):format(fs.name(trainer.name) or "adapter", key)
    local destination = is_local and (flags.output or fs.join("adapters", name)) or name:gsub("[^%w_.-]", "-")
    local is_default_folder = is_local and not flags.output
    local is_saved = is_default_folder and #checkpoints.rows == #training.plan and adapter_folder.is_intact(destination)
    if is_default_folder and not is_saved then
      adapter_folder.check("claims train", destination)
    end
    trained_claims.record(training_rows, start)
    local steps = #training.plan == 1 and "1 step" or #training.plan .. " steps"
    run.log(("training %s on %d rows, in %s"):format(trainer.name, #training_rows, steps))
    loop.run(training, checkpoints, tokens, fs.join(run.dir(), "steps.jsonl"))

    if is_local and not is_saved then
      adapter_folder.save(trainer, destination)
    end
    local record = {
      adapter_name = name,
      adapter_path = is_local and destination or trainer:save(destination),
      base_model = trainer.name,
      timestamp = os.date("!%Y-%m-%dT%H:%M:%SZ") --[[@as string]],
      task = training_rows[1].task,
      run_id = run.id(),
      endpoint = adapters.endpoint_of(flags.model),
      checkpoint = not is_local and checkpoints.newest.path or nil,
    }
    adapters.save_latest(record)
    run.record({
      adapter_name = name,
      adapter_path = record.adapter_path,
      adapter_sha256 = is_local and adapter_folder.digest(destination) or nil,
      base_model = trainer.name,
      backend = trainer.provider,
      endpoint = record.endpoint,
      checkpoint = record.checkpoint,
      task = record.task,
      training_rows = #training_rows,
      metrics = metrics_of(checkpoints.rows),
    })
    run.log(("the adapter is %s; `warrant claims eval` scores it"):format(record.adapter_path))
  end,
}
