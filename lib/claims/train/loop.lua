---The training loop of `claims train`.

local figures = require("warrant.figures")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local run = require("warrant.run")
local samples = require("claims.train.samples")
local system = require("warrant.system")
local text = require("warrant.text")
local weights = require("claims.train.weights")

local loop = {}

---@class claims.Training
---@field trainer warrant.Trainer
---@field rows claims.TrainingRow[]
---@field plan claims.PlannedStep[]
---@field flags table

---The data of one step, scaled so that the loss is a weighted mean over the tokens of its rows.
---@param training claims.Training
---@param step claims.PlannedStep
---@return warrant.Datum[] data, integer tokens
local function batch(training, step)
  local data, tokens, total = {}, 0, 0
  for _, row in ipairs(step.rows) do
    local is_made, own = pcall(weights.data, training.trainer, row, training.flags.citation_validity_weight, step.epoch)
    if not is_made then
      run.stop(("%s: %s"):format(row.place, own))
    end
    table.move(own, 1, #own, #data + 1, data)
    tokens = tokens + #own[1].tokens
    for _, weight in ipairs(own[1].weights) do
      total = total + math.abs(weight)
    end
  end
  if total == 0 then
    run.stop("every token of a step has the weight 0; see claims.train.weights")
  end
  for _, datum in ipairs(data) do
    for position, weight in ipairs(datum.weights) do
      datum.weights[position] = weight / total
    end
  end
  return data, tokens
end

---Computes each step's checkpoint key and token count before training starts, which also finds rows that are too long.
---A key is a digest of the starting weights and all steps so far, so an edit to the Lua restarts training only if it
---would change the adapter.
---@param training claims.Training
---@return string[] keys
---@return integer[] tokens
function loop.survey(training)
  local digest, keys, tokens = training.trainer:fingerprint(), {}, {}
  -- So that a wrong model or key is not blamed on the first row.
  training.trainer:encode("?")
  for number, step in ipairs(training.plan) do
    local data, count = batch(training, step)
    digest = text.digest(digest .. json.encode({ data, step.optimizer }))
    keys[number], tokens[number] = digest:sub(1, 12), count
  end
  return keys, tokens
end

---@param seconds number
---@return string
local function duration(seconds)
  return seconds < 90 and ("%.0f s"):format(seconds)
    or seconds < 5400 and ("%.0f min"):format(seconds / 60)
    or ("%.1f h"):format(seconds / 3600)
end

---@param row table
---@param steps integer
---@param seconds_left number
---@return string
local function progress(row, steps, seconds_left)
  local invalid = row.citation_invalid_rate ~= json.null
    and (", %.0f of %d samples cite wrongly"):format(row.citation_invalid_rate * row.samples, row.samples)
  return ("step %d/%d, epoch %d: loss %.4f, gradient %s, %.0f tokens/s, %s left%s"):format(
    row.global_step,
    steps,
    row.epoch,
    row.loss,
    figures.number(row.gradient_norm),
    row.num_tokens / row.seconds,
    duration(seconds_left),
    invalid or ""
  )
end

---Runs `action`, and stops the run if it fails. Weights that gave a loss that is not finite are never resumed from.
---@generic T
---@param checkpoints claims.Checkpoints
---@param when string
---@param action fun(): T
---@return T
local function guarded(checkpoints, when, action)
  local has_worked, result = pcall(action)
  if not has_worked then
    local has_diverged = tostring(result):find("is not finite", 1, true)
    run.stop(
      ("%s: %s; %s"):format(when, result, has_diverged and checkpoints:fall_back() or "run the same command to resume")
    )
  end
  return result
end

---@param training claims.Training
---@param checkpoints claims.Checkpoints
---@param number integer
---@return table row
local function take_step(training, checkpoints, number)
  local trainer, step, start = training.trainer, training.plan[number], system.now()
  local data, tokens = batch(training, step)
  local row = guarded(checkpoints, "step " .. number, function()
    local loss = trainer:forward_backward(data).loss
    checkpoints:confirm()
    return { loss = loss, gradient_norm = trainer:step(step.optimizer).gradient_norm }
  end)
  row.epoch, row.global_step, row.learning_rate = step.epoch, number, step.optimizer.learning_rate
  row.num_tokens, row.seconds, row.timestamp = tokens, system.now() - start, os.date("!%Y-%m-%dT%H:%M:%SZ")
  row.citation_invalid_rate, row.samples = json.null, 0
  return row
end

---Samples only show progress, so training goes on if they fail.
---@param trainer warrant.Trainer
---@param sampled claims.TrainingRow[]
---@param row table
local function add_samples(trainer, sampled, row)
  local has_worked, rate, count = pcall(samples.invalid_rate, trainer, sampled)
  if has_worked then
    row.citation_invalid_rate, row.samples = rate, count
  else
    run.warn(("no samples after step %d: %s"):format(row.global_step, rate))
  end
end

---Takes the steps that remain after the last checkpoint, and logs a row for each.
---@param training claims.Training
---@param checkpoints claims.Checkpoints
---@param tokens integer[] The token count of each step.
---@param output string A file for the rows.
function loop.run(training, checkpoints, tokens, output)
  local trainer, plan, flags, rows = training.trainer, training.plan, training.flags, checkpoints.rows
  checkpoints:restore(trainer)
  jsonl.write(output, rows)
  run.record({ output = output, steps = #plan, resumed_after = #rows })
  run.record({ volatile = { "seconds", "timestamp", "tokens_per_second" } })
  local sampled = samples.choose(training.rows, flags.samples)
  local start, done, left = system.now(), 0, 0
  for number = #rows + 1, #plan do
    left = left + tokens[number]
  end
  -- Tinker keeps each checkpoint, and bills for its storage.
  local checkpoint_every = flags.checkpoint_every or trainer.provider == "local" and 1 or 20
  for number = #rows + 1, #plan do
    rows[number] = take_step(training, checkpoints, number)
    if number % checkpoint_every == 0 or number == #plan then
      checkpoints:save(trainer)
    end
    if flags.sample_every > 0 and (number % flags.sample_every == 0 or number == #plan) then
      add_samples(trainer, sampled, rows[number])
    end
    jsonl.append(output, rows[number])
    done, left = done + tokens[number], left - tokens[number]
    run.log(progress(rows[number], #plan, (system.now() - start) / done * left))
  end
  if not checkpoints:is_confirmed() then
    guarded(checkpoints, "after the last step", function()
      return trainer:forward({ batch(training, plan[#plan])[1] })
    end)
    checkpoints:confirm()
  end
end

return loop
