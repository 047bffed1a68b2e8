-- Tests whether a majority vote of several samples beats one sample. A schema restricts the model to three
-- labels. Each sample is cached, so if you raise --votes, only the additional samples are generated.
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local task = require("warrant.task")

local LABELS = { "biology", "astronomy", "economics" }
local SCHEMA = { type = "object", required = { "field" }, properties = { field = { enum = LABELS } } }

---@type warrant.Experiment
return {
  about = "Does a majority of samples label better than a single one?",
  flags = {
    model = { default = "local:HuggingFaceTB/SmolLM2-135M-Instruct", help = "A local or hosted model" },
    votes = { default = 5, type = "integer", min = 1, help = "Samples for each title" },
  },
  items = {
    { title = "How cells repair their DNA", field = "biology" },
    { title = "A planet that orbits two stars", field = "astronomy" },
    { title = "Interest rates and inflation", field = "economics" },
    { title = "The market for meteorites", field = "economics" },
  },
  row = function(item, flags)
    local prompt = ('Is "%s" about %s? Answer in JSON.'):format(item.title, table.concat(LABELS, " or "))
    local draws = {}
    for vote = 1, flags.votes do
      draws[vote] = { user = prompt, schema = SCHEMA, temperature = 1, max_tokens = 40 }
    end
    local votes = task.map(draws, function(request)
      local reply = llm.open(flags.model):chat(request)
      return reply.value and reply.value.field or "no answer"
    end)
    local counts, winner = {}, votes[1]
    for _, vote in ipairs(votes) do
      counts[vote] = (counts[vote] or 0) + 1
      winner = counts[vote] > counts[winner] and vote or winner
    end
    return {
      votes = votes,
      first = votes[1] == item.field,
      voted = winner == item.field,
      share = counts[winner] / #votes,
    }
  end,
  lead = { "accuracy_voted" },
  metrics = {
    accuracy_voted = metrics.mean("voted"),
    accuracy_first = metrics.mean("first"),
    agreement = metrics.mean("share", { better = "neither" }),
  },
}
