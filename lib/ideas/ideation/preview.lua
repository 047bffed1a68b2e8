-- What `ideas ideate --dry-run` shows: the episodes left to run, one prompt, and an estimate of the cost.

local json = require("warrant.json")
local run = require("warrant.run")
local setup = require("ideas.ideation.setup")
local source_cache = require("ideas.corpus.source_cache")
local steering = require("ideas.steering")

local preview = {}

---The assumed size of an episode in tokens, used until enough real ones are saved.
local GUESS = { reading_turns = 6, read_each_turn = 2000, written_each_turn = 150, idea = 700, bytes_per_token = 4 }
local MIN_SAVED_EPISODES = 5

---Each turn sends the whole conversation again.
---@param prompt string
---@param sources ideas.Source[]
---@return number input, number output
local function guess(prompt, sources)
  local readable, turns = 0, GUESS.reading_turns
  for _, source in ipairs(sources) do
    readable = readable + (#source.abstract + #(source.full_text or "")) / GUESS.bytes_per_token
  end
  local growth = math.min(GUESS.read_each_turn, readable / turns) + GUESS.written_each_turn
  return (turns + 1) * #prompt / GUESS.bytes_per_token + growth * turns * (turns + 1) / 2,
    turns * GUESS.written_each_turn + GUESS.idea
end

---@param job ideas.Job
---@return string
local function prompt_of(job)
  return ("System:\n%s\n\nUser:\n%s\n\nTools:\n%s"):format(
    setup.system(job.condition),
    setup.user(source_cache.get(job.seed.entry)),
    json.encode(setup.declared_tools())
  )
end

---@param study ideas.Setup
---@param jobs ideas.Job[]
---@param saved ideas.Episode[]
---@return { input_tokens: integer, output_tokens: integer, cost?: number, basis: string }
local function estimate(study, jobs, saved)
  local measured, input, output = { count = 0, input = 0, output = 0 }, 0, 0
  local basis
  for _, episode in ipairs(saved) do
    if episode.source == study.model.name and (episode.idea or episode.ending) and episode.input_tokens > 0 then
      measured.count = measured.count + 1
      measured.input, measured.output = measured.input + episode.input_tokens, measured.output + episode.output_tokens
    end
  end
  if measured.count >= MIN_SAVED_EPISODES then
    input, output = #jobs * measured.input / measured.count, #jobs * measured.output / measured.count
    basis = ("from the mean of this model's %d saved episodes"):format(measured.count)
  else
    local paper, each_in, each_out
    for _, job in ipairs(jobs) do
      if job.seed ~= paper then
        paper, each_in, each_out = job.seed, guess(prompt_of(job), source_cache.get(job.seed.entry))
      end
      input, output = input + each_in, output + each_out
    end
    basis = ("a guess of %d turns for each; run a few episodes for a measured figure"):format(GUESS.reading_turns + 1)
  end
  local price = study.model.price
  local cost = price and (input * price.input + output * price.output) / 1e6
  return { input_tokens = math.ceil(input), output_tokens = math.ceil(output), cost = cost, basis = basis }
end

---@param study ideas.Setup
---@param jobs ideas.Job[] Those still to do.
---@param total integer
---@param saved ideas.Episode[]
---@return string
function preview.summary(study, jobs, total, saved)
  local lines, figures = {}, estimate(study, jobs, saved)
  for _, job in ipairs(jobs) do
    table.insert(lines, ("%s  %s"):format(job.paper_id, steering.name(job.condition)))
  end
  local prompt = jobs[1] and prompt_of(jobs[1])
  lines[#lines + 1] = prompt and ("\nThe first one's prompt:\n\n%s\n"):format(prompt)
  table.insert(lines, ("%d of %d episodes of %s are still to do."):format(#jobs, total, study.model.name))
  if #jobs > 0 then
    local cost = figures.cost and ("$%.2f before prompt caching"):format(figures.cost) or "price unknown"
    local form = "Estimate: %d tokens in and %d out, %s (%s)."
    table.insert(lines, form:format(figures.input_tokens, figures.output_tokens, cost, figures.basis))
  end
  run.record({ to_do = #jobs, prompt = prompt, estimate = figures })
  return table.concat(lines, "\n")
end

return preview
