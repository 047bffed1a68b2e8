---Trains the adapter of one of a checker's models, for `claims tune`. After a kill it goes on from its last checkpoint.

local checker = require("claims.judge.checker")
local fs = require("warrant.fs")
local json = require("warrant.json")
local run = require("warrant.run")
local text = require("warrant.text")
local train = require("warrant.train")

local training = {}

---For a model that has no adapter yet. Only the top layers are trained, and later epochs start from their input.
---@type warrant.ClassifierTrainerOptions
training.adapter = { rank = 8, alpha = 16, targets = { "v", "o", "up", "down" }, layers = 12, prefer_int8 = true }

---The examples in one step.
training.batch_size = 8

---The learning rate rises over this share of the steps, and then falls to 0.
training.warmup = 0.06

local CHECKPOINT_STEPS = 20
local FOLDER = ".warrant/tuning"

local TARGETS = {
  supported = "entailment",
  contradicted = "contradiction",
  not_enough_info = "neutral",
  unsupported = { "neutral", "contradiction" },
}

---@param examples claims.TuningExample[]
---@param epochs integer
---@return warrant.Labelled[][] # Shuffled by digests, so that a resumed run has the same batches.
local function batches_of(examples, epochs)
  local batches, data = {}, {}
  for position, example in ipairs(examples) do
    local premise, claim = checker.pair(assert(example.premise), example.claim)
    data[position] =
      { text = premise, pair = claim, label = TARGETS[example.label], weight = example.weight / training.batch_size }
  end
  for epoch = 1, epochs do
    local ranks = {}
    for _, datum in ipairs(data) do
      ranks[datum] = text.digest(json.encode({ run.seed(), epoch, datum }))
    end
    table.sort(data, function(a, b)
      return ranks[a] < ranks[b]
    end)
    for first = 1, #data, training.batch_size do
      table.insert(batches, table.move(data, first, math.min(first + training.batch_size - 1, #data), 1, {}))
    end
  end
  return batches
end

---@param name string The base model.
---@param start? string The adapter to go on from.
---@param examples claims.TuningExample[]
---@param flags { epochs: integer, learning_rate: number }
---@param destination string The folder for the adapter.
function training.run(name, start, examples, flags, destination)
  local trainer, batches = train.nli(name, training.adapter), batches_of(examples, flags.epochs)
  if start then
    trainer:load(start)
  end
  local key =
    text.digest(json.encode({ trainer:fingerprint(), batches, flags.learning_rate, training.warmup })):sub(1, 16)
  local _ <close> = run.lock("tuning-" .. key)
  local folder = fs.join(FOLDER, key)
  -- It names a checkpoint only once that is whole.
  local latest = fs.join(folder, "latest")
  local saved, loss = fs.exists(latest) and math.tointeger(tonumber(fs.read(latest, { resume = true }))) or 0, 0
  if saved > 0 then
    trainer:load(fs.join(folder, "step-" .. saved), { optimizer = true })
    run.log(("%s: going on after step %d of %d"):format(name, saved, #batches))
  end
  for step = saved + 1, #batches do
    local share = math.min(step / math.max(training.warmup * #batches, 1), (#batches - step + 1) / #batches)
    loss = loss + trainer:forward_backward(batches[step]).loss
    trainer:step({ learning_rate = flags.learning_rate * share, clip = 1, weight_decay = 0.01 })
    if step % CHECKPOINT_STEPS == 0 or step == #batches then
      trainer:save(fs.join(folder, "step-" .. step), { optimizer = true })
      fs.write(latest, tostring(step))
      if saved > 0 then
        fs.remove(fs.join(folder, "step-" .. saved), { recursive = true })
      end
      run.log(("%s: step %d of %d, loss %.3f"):format(name, step, #batches, loss / (step - saved)))
      saved, loss = step, 0
    end
  end
  trainer:save(destination)
end

return training
