local asking = require("ideas.asking")
local episodes = require("ideas.ideation.episodes")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local paper_files = require("ideas.corpus.paper_files")
local paths = require("ideas.study.paths")
local plan = require("ideas.ideation.plan")
local preview = require("ideas.ideation.preview")
local progress = require("ideas.study.progress")
local redo_list = require("ideas.ideation.redo_list")
local run = require("warrant.run")
local runner = require("ideas.ideation.runner")
local setup = require("ideas.ideation.setup")
local steering = require("ideas.steering")

---@type ideas.Setup, ideas.Episodes
local current, saved

---@type table<string, ideas.Job>
local jobs = {}

---@type true?
local is_dry_run

---@param row table
---@return boolean
local function was_run(row)
  return not row.dry_run
end

---@type warrant.Experiment
return {
  about = "Have a model read the works that each paper cites and propose an idea, once per steering condition",
  flags = {
    provider = { help = asking.flags.provider.help .. " [default with --dry-run: anthropic]" },
    papers = { type = "list", help = "Use only the papers with these ids" },
    limit = { type = "integer", min = 1, help = "Use only this many papers, each with all its conditions" },
    pairs = { default = false, help = "Also steer toward each pair of an opportunity pattern and a method paradigm" },
    conditions = {
      type = "list",
      help = "Run only these steering conditions, each as PATTERN__PARADIGM, where blank leaves that part unsteered",
    },
    max_turns = {
      default = 40,
      type = "integer",
      min = 1,
      help = "The most replies of the model in one episode (one attempt at an idea)",
    },
    max_tokens = asking.flags.max_tokens,
    temperature = {
      type = "number",
      min = 0,
      help = "The sampling temperature [default: the model's own, or 0.7 for a local model]",
    },
    tool_choice = {
      choices = { "auto", "required" },
      help = "Whether the model must call a tool in every reply [default: auto, or required for a local model]",
    },
    concurrency = {
      type = "integer",
      min = 1,
      help = "How many episodes run at once [default: 64, or 1 for a local model]",
    },
    redo = {
      default = false,
      help = "Replace the episodes that are out of date; if none are, run and pay for all of them again",
    },
    dry_run = {
      default = false,
      help = "Show the episodes left to run, a prompt and an estimate of the cost, without calling a model",
    },
    papers_dir = paths.flags.papers_dir,
    runs_dir = paths.flags.runs_dir,
  },

  items = function(flags)
    if not (flags.provider or flags.dry_run) then
      run.misuse("give --provider: " .. asking.flags.provider.help)
    end
    is_dry_run = flags.dry_run or nil
    local conditions = flags.conditions and steering.named(flags.conditions) or steering.fanout(flags.pairs)
    local entries = paper_files.list(flags.papers_dir)
    entries = paper_files.first(flags.papers and paper_files.select(entries, flags.papers) or entries, flags.limit)
    current, saved = setup.new(llm.open(flags.provider or "anthropic"), flags), episodes.load(flags.runs_dir)
    local planned, wanted =
      plan.jobs(current, entries, conditions, saved, flags.redo, redo_list.read(flags.runs_dir)), {}
    for _, job in ipairs(planned) do
      jobs[job.id], wanted[job.id] = job, job.redraws
    end
    redo_list.update(flags.runs_dir, flags.dry_run and {} or wanted)
    return planned
  end,

  row = function(job, flags)
    if job.seed.problem then
      error(job.seed.problem, 0)
    elseif flags.dry_run then
      return { to_do = not job.done }
    end
    local episode, is_new = job.done, false
    if not episode or job.replaces[1] then
      episode, is_new = runner.run(current, job, flags.runs_dir)
    end
    local row = {
      transcript = episode.path,
      idea = episode.idea,
      turns = episode.turns,
      attempt = episode.attempt,
      is_new = is_new,
    }
    -- Episodes that end with no idea are usual, so each gets a line and no traceback.
    row.error = not episode.idea and (episode.ending or "it reached --max-turns") or nil
    if row.error then
      run.log(
        ("%s %s has no idea after %d turns: %s"):format(
          job.paper_id,
          steering.name(job.condition),
          row.turns,
          row.error
        )
      )
    end
    return row
  end,

  identify = function(job)
    return {
      paper_id = job.paper_id,
      source = job.source,
      condition = steering.name(job.condition),
      dry_run = is_dry_run,
    }
  end,
  -- A local model has room for few conversations, and would read the others anew at each turn.
  concurrency = function(flags)
    return flags.concurrency or current.model.provider == "local" and 1 or nil
  end,
  group = "paper_id",
  volatile = { "is_new" },

  show = function(row)
    return row.is_new and ("%s %s has an idea after %d turns"):format(row.paper_id, row.condition, row.turns) or nil
  end,

  finish = function(rows, flags)
    local drawn, to_do = {}, {}
    for _, row in ipairs(rows) do
      to_do[#to_do + 1] = row.to_do and jobs[row.id] or nil
      if row.transcript and flags.redo then
        drawn[row.id] = false
      end
    end
    redo_list.update(flags.runs_dir, drawn)
    if flags.dry_run then
      return preview.summary(current, to_do, #rows, saved.all)
    end
    return progress.summary(rows, "episodes have an idea")
  end,

  metrics = {
    idea_rate = metrics.mean(progress.is_done, { where = was_run }),
    mean_turns = metrics.mean("turns", { better = "neither", where = was_run }),
    mean_attempts = metrics.mean("attempt", { better = "lower", where = was_run }),
  },
}
