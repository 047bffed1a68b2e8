-- Measures how often the model in training cites wrongly when it generates freely. The loss cannot show that, since it
-- is always computed on the right prefix.

local draws = require("claims.train.draws")
local task = require("warrant.task")
local validate = require("warrant.validate")

local samples = {}

---Enough for a hypothesis and its first citations.
local MAX_TOKENS = 192

---@param rows claims.TrainingRow[]
---@param count integer
---@return claims.TrainingRow[]
function samples.choose(rows, count)
  return table.move(draws.shuffled(rows, "samples"), 1, math.min(count, #rows), 1, {})
end

---On the same few training rows each time, so it is a sign of progress and no evaluation.
---@param trainer warrant.Trainer
---@param chosen claims.TrainingRow[]
---@return number invalid_rate, integer samples
function samples.invalid_rate(trainer, chosen)
  local invalid = 0
  task.map(chosen, function(row)
    local reply = trainer:sample({ user = row.prompt, max_tokens = MAX_TOKENS, temperature = 0 })
    invalid = invalid + (validate.citations(validate.sno(reply.text), row.given).valid and 0 or 1)
  end)
  return invalid / #chosen, #chosen
end

return samples
