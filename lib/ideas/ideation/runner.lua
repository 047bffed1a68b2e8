---Runs one episode to its end, or finds that another process has.

local corpus = require("ideas.corpus")
local episodes = require("ideas.ideation.episodes")
local fs = require("warrant.fs")
local plan = require("ideas.ideation.plan")
local prompts = require("ideas.prompts")
local run = require("warrant.run")
local steering = require("ideas.steering")
local study = require("ideas.ideation.study")
local tools = require("ideas.tools")

local runner = {}

---@param path string
---@return ideas.Episode?
local function on_disk(path)
  return fs.exists(path) and episodes.read(path) or nil
end

---@param of ideas.Study
---@param job ideas.Job
---@param path string
---@param attempt integer
local function converse(of, job, path, attempt)
  ---@return ideas.Source[]
  local function sources()
    return corpus.sources(job.seed.entry)
  end
  local request = {
    system = study.system(job.condition),
    user = study.user(sources()),
    tools = tools(sources),
    sample = attempt,
    max_turns = of.max_turns,
    reminder = prompts.ideate.reminder,
    final_kind = "final_idea",
    transcript = path,
    meta = {
      paper_id = job.paper_id,
      condition = steering.stored(job.condition),
      attempt = attempt,
      digest = study.digest(of, job.condition),
      sources_digest = job.seed.sources_digest,
    },
  }
  for name, value in pairs(of.settings) do
    request[name] = value
  end
  of.model:episode(request)
end

---@param of ideas.Study
---@param job ideas.Job
---@param runs_dir string
---@return ideas.Episode episode, boolean is_new
function runner.run(of, job, runs_dir)
  local path = fs.join(runs_dir, fs.safe_name(job.paper_id), fs.safe_name(plan.run_id(job)) .. ".jsonl")
  local _ <close> = run.lock("ideas episode " .. job.id)
  for _, planned in ipairs(job.replaces) do
    local now = on_disk(planned.path)
    -- Otherwise another process has replaced it since the plan was made.
    if
      now
      and now.attempt == planned.attempt
      and now.digest == planned.digest
      and now.sources_digest == planned.sources_digest
    then
      episodes.supersede(now)
    end
  end
  local found = on_disk(path)
  if found and (found.idea or not episodes.may_go_on(found, of.max_turns)) then
    return found, false
  end
  converse(of, job, path, found and found.attempt or job.attempt)
  return assert(episodes.read(path)), true
end

return runner
