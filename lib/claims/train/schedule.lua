---Which rows each training step learns from, and its learning rate.

local draws = require("claims.train.draws")

local schedule = {}

---The choices of `--schedule`. Each maps the fraction of steps that are done to a fraction of the learning rate.
---@type table<string, fun(done: number): number>
schedule.decays = {
  constant = function()
    return 1
  end,
  linear = function(done)
    return 1 - done
  end,
  cosine = function(done)
    return (1 + math.cos(math.pi * done)) / 2
  end,
}

---@class claims.PlannedStep
---@field epoch integer
---@field rows claims.TrainingRow[]
---@field optimizer warrant.Step

---Plans every step of a run. Each epoch shuffles the rows anew and splits them into batches.
---@param rows claims.TrainingRow[]
---@param flags table
---@return claims.PlannedStep[]
function schedule.plan(rows, flags)
  local steps = {}
  for epoch = 1, flags.epochs do
    local order = draws.shuffled(rows, "epoch " .. epoch)
    for first = 1, #order, flags.batch_size do
      local last = math.min(first + flags.batch_size - 1, #order)
      table.insert(steps, { epoch = epoch, rows = table.move(order, first, last, 1, {}) })
    end
  end
  local warmup = flags.warmup_steps
  for number, step in ipairs(steps) do
    local share = number <= warmup and number / (warmup + 1)
      or schedule.decays[flags.schedule]((number - warmup - 1) / (#steps - warmup))
    step.optimizer =
      { learning_rate = flags.learning_rate * share, clip = flags.clip, weight_decay = flags.weight_decay }
  end
  return steps
end

return schedule
