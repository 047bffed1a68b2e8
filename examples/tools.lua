-- Gives a model tools of your own. The masses are invented, so it can answer correctly only by calling `weigh`.
-- That tool rejects an unknown rock by returning nil and a reason. Each episode is recorded in the run's folder.
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local run = require("warrant.run")

local GRAMS = { basalt = 412, granite = 97 }

---@type warrant.Tool
local weigh = {
  name = "weigh",
  description = "Gives the mass of a rock in grams",
  parameters = { type = "object", required = { "rock" }, properties = { rock = { type = "string", maxLength = 12 } } },
  run = function(args)
    local grams = GRAMS[args.rock:lower()]
    if not grams then
      return nil, "there is only basalt and granite"
    end
    return ("The %s weighs %d grams. Now call submit."):format(args.rock, grams)
  end,
}

---@type warrant.Tool
local submit = {
  name = "submit",
  description = "Gives your answer",
  parameters = { type = "object", required = { "grams" }, properties = { grams = { type = "integer" } } },
  run = function(args, episode)
    episode.finish({ grams = args.grams })
  end,
}

---@type warrant.Experiment
return {
  about = "Does a model use a tool, or guess?",
  flags = { model = { default = "local:HuggingFaceTB/SmolLM2-135M-Instruct", help = "A local or hosted model" } },
  items = { { id = "basalt" }, { id = "granite" } },
  row = function(rock, flags)
    local outcome = llm.open(flags.model):episode({
      user = ("Weigh the %s. Then submit its mass in grams."):format(rock.id),
      tools = { weigh, submit },
      tool_choice = "required", -- a model this small calls a tool only if it must
      parallel_calls = false,
      temperature = 0,
      max_tokens = 60,
      max_turns = 3,
      transcript = ("%s/%s.jsonl"):format(run.dir(), rock.id),
    })
    local grams = outcome.result and outcome.result.grams
    return { ended = outcome.ended, turns = outcome.turns, grams = grams, right = grams == GRAMS[rock.id] }
  end,
  metrics = { accuracy = metrics.mean("right"), turns = metrics.mean("turns", { better = "lower" }) },
}
