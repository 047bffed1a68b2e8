-- The metrics of a training run, from the rows of its steps. The module is a function.

local json = require("warrant.json")

---@param steps table[]
---@return table<string, any>
return function(steps)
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
