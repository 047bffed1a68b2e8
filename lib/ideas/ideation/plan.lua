---Decides which episodes a run of `ideas ideate` reuses, takes up, or starts anew.

local axes = require("ideas.axes")
local episodes = require("ideas.ideation.episodes")
local keys = require("ideas.study.keys")
local paper_files = require("ideas.corpus.paper_files")
local papers = require("ideas.corpus.papers")
local run = require("warrant.run")
local served_model = require("ideas.study.served_model")
local setup = require("ideas.ideation.setup")
local steering = require("ideas.steering")

local plan = {}

---@class ideas.PlannedPaper
---@field entry ideas.PaperFile
---@field paper_id string
---@field sources_digest? string
---@field problem? string Why no episode can be run on it.

---@class ideas.Job : ideas.AuthoredIdea
---@field id string
---@field condition ideas.Condition
---@field seed ideas.PlannedPaper
---@field done? ideas.Episode The one that gives its idea already.
---@field replaces ideas.Episode[] Those that make way for it.
---@field redraws? string The version of the finished episode that it draws again.
---@field attempt integer

---@param entries ideas.PaperFile[]
---@return ideas.PlannedPaper[]
local function seeds_of(entries)
  local seeds, path_by_id = {}, {}
  for position, entry in ipairs(entries) do
    local paper, errors = paper_files.read_without_leaks(entry)
    local seed, has_text = { entry = entry, paper_id = paper and paper.paper_id or entry.path }, false
    for _, source in ipairs(paper and paper.sources or {}) do
      has_text = has_text or papers.has_text(source)
    end
    local problem = errors[1] or not has_text and "no source has any text but the paper's own"
    if path_by_id[seed.paper_id] then
      run.stop(("%s and %s have the same paper_id"):format(path_by_id[seed.paper_id], entry.path))
    end
    seed.problem = problem and ("%s: %s"):format(entry.path, problem) or nil
    seed.sources_digest = paper and not problem and setup.sources_digest(paper.sources) or nil
    seeds[position], path_by_id[seed.paper_id] = seed, entry.path
  end
  return seeds
end

---@param condition ideas.Condition
---@return boolean
local function is_in_taxonomy(condition)
  for _, axis in ipairs(axes) do
    if condition[axis.steered_by] and not axis.definitions[condition[axis.steered_by]] then
      return false
    end
  end
  return true
end

---The model's episodes, selected or not, whose prompts, tools, settings or sources are no longer today's.
---@param of ideas.Setup
---@param own ideas.Episode[]
---@param seeds ideas.PlannedPaper[]
---@return table<ideas.Episode, string> changes, integer count
local function outdated(of, own, seeds)
  local digests, changes, count = {}, {}, 0
  for _, seed in ipairs(seeds) do
    digests[seed.paper_id] = seed.sources_digest
  end
  for _, episode in ipairs(own) do
    if episode.digest and episode.turns > 0 and is_in_taxonomy(episode.condition) then
      changes[episode] = episode.digest ~= setup.digest(of, episode.condition) and "prompts, tools or settings"
        or (digests[episode.paper_id] or episode.sources_digest) ~= episode.sources_digest and "sources"
        or nil
      count = count + (changes[episode] and 1 or 0)
    end
  end
  return changes, count
end

---@param job ideas.Job
---@param saved ideas.Episode[] Its own.
---@param is_void fun(episode: ideas.Episode): boolean
---@param max_turns integer
local function settle(job, saved, is_void, max_turns)
  for _, episode in ipairs(saved) do
    local can_resume = episodes.can_resume(episode, max_turns)
    if is_void(episode) then
      table.insert(job.replaces, episode)
    elseif episode.idea then
      job.done = episode
    elseif episode.digest then
      job.attempt = episode.attempt + (can_resume and 0 or 1)
      job.replaces[#job.replaces + 1] = not can_resume and episode or nil
    end
  end
end

---With `redo` and nothing out of date, missing or left by an earlier `--redo`, each episode is drawn again. Otherwise
---only those are, so that a `--redo` that was killed can be given again.
---@param jobs ideas.Job[]
---@param wanted table<string, string> What earlier runs set out to draw again.
---@param redo boolean
local function draw_again(jobs, wanted, redo)
  local left, done, is_complete = {}, {}, true
  for _, job in ipairs(jobs) do
    if not job.seed.problem then
      is_complete = is_complete and job.done ~= nil and not job.replaces[1]
      done[#done + 1] = job.done and job
      left[#left + 1] = job.done and wanted[job.id] == episodes.version(job.done) and job or nil
    end
  end
  if not redo then
    if left[1] then
      run.warn(("a --redo stopped before it drew %d of these episodes again; --redo goes on with it"):format(#left))
    end
    return
  elseif left[1] then
    run.log(("an earlier --redo has %d of these episodes still to draw again"):format(#left))
  elseif is_complete then
    run.log("nothing is out of date, so --redo draws each of these episodes again")
    left = done
  end
  for _, job in ipairs(left) do
    table.insert(job.replaces, job.done)
    job.redraws, job.attempt, job.done = episodes.version(job.done), job.done.attempt + 1, nil
  end
end

---@param own ideas.Episode[]
---@param jobs ideas.Job[]
---@param changes table<ideas.Episode, string>
local function note_served_model(own, jobs, changes)
  local is_replaced = {}
  for _, job in ipairs(jobs) do
    for _, episode in ipairs(job.replaces) do
      is_replaced[episode] = true
    end
  end
  for _, episode in ipairs(own) do
    local stays = episode.idea and episode.digest and not (is_replaced[episode] or changes[episode])
    served_model.record(stays and episode.served_model or nil)
  end
end

---@param of ideas.Setup
---@param entries ideas.PaperFile[]
---@param conditions ideas.Condition[]
---@param saved ideas.Episodes
---@param redo boolean
---@param redraws table<string, string> As `ideas.ideation.redo_list` lists them.
---@return ideas.Job[]
function plan.jobs(of, entries, conditions, saved, redo, redraws)
  local own, by_key, other_model = {}, {}, nil
  for _, episode in ipairs(saved.all) do
    local key = keys.of(episode)
    by_key[key] = by_key[key] or {}
    table.insert(by_key[key], episode)
    own[#own + 1] = episode.source == of.model.name and episode or nil
    other_model = episode.source ~= of.model.name and episode.source or other_model
  end
  local seeds, jobs, foreign = seeds_of(entries), {}, 0
  local changes, changed = outdated(of, own, seeds)
  for _, episode in ipairs(redo and {} or own) do
    if changes[episode] then
      local form =
        "%d saved episodes, such as %s, were made with other %s; --redo replaces them, or give another --runs-dir"
      run.stop(form:format(changed, episode.path, changes[episode]))
    end
    foreign = foreign + (episode.idea and not episode.digest and 1 or 0)
  end
  for _, seed in ipairs(seeds) do
    for _, condition in ipairs(conditions) do
      ---@type ideas.Job
      local job = {
        id = "",
        paper_id = seed.paper_id,
        source = of.model.name,
        condition = condition,
        seed = seed,
        replaces = {},
        attempt = 1,
      }
      job.id = keys.of(job)
      settle(job, by_key[job.id] or {}, function(episode)
        changed = changed - (changes[episode] and 1 or 0)
        return changes[episode] ~= nil or redo and not episode.digest
      end, of.max_turns)
      table.insert(jobs, job)
    end
  end
  draw_again(jobs, redraws, redo)
  note_served_model(own, jobs, changes)
  if changed > 0 then
    run.warn(("%d episodes that are out of date are not among those selected, and stay as they are"):format(changed))
  end
  if foreign > 0 then
    run.warn(
      ("%d saved episodes do not say how they were made; they are kept, and --redo replaces them"):format(foreign)
    )
  end
  if other_model then
    run.warn(("the study also has episodes of %s, which stay a source of their own"):format(other_model))
  end
  return jobs
end

---@param job ideas.Job
---@return string
function plan.run_id(job)
  return ("%s__%s__%s"):format(job.paper_id, steering.name(job.condition), job.source)
end

return plan
