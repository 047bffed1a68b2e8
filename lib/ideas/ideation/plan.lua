-- Decides which episodes a run of `ideas ideate` reuses, resumes or starts again.

local axes = require("ideas.axes")
local episodes = require("ideas.ideation.episodes")
local keys = require("ideas.study.keys")
local paper_files = require("ideas.corpus.paper_files")
local papers = require("ideas.corpus.papers")
local progress = require("ideas.study.progress")
local run = require("warrant.run")
local served_model = require("ideas.study.served_model")
local setup = require("ideas.ideation.setup")

local plan = {}

---@class ideas.PlannedPaper
---@field entry ideas.PaperFile
---@field paper_id string
---@field sources_digest? string
---@field problem? string Why no episode can be run on it.

---One item of `ideas ideate`. Runs store a digest of each item, so renaming a field makes a diff see other items.
---@class ideas.Job : ideas.AuthoredIdea
---@field id string
---@field condition ideas.Condition
---@field seed ideas.PlannedPaper The paper whose sources the model reads.
---@field done? ideas.Episode The saved episode that already has its idea.
---@field replaces ideas.Episode[] The saved episodes that it replaces.
---@field redraws? string The version of the finished episode that `--redo` runs again.
---@field attempt integer

---@param entries ideas.PaperFile[]
---@return ideas.PlannedPaper[]
local function planned_papers(entries)
  local planned, path_by_id = {}, {}
  for position, entry in ipairs(entries) do
    local parsed, errors = paper_files.read_without_leaks(entry)
    local paper, has_text = { entry = entry, paper_id = parsed and parsed.paper_id or entry.path }, false
    for _, source in ipairs(parsed and parsed.sources or {}) do
      has_text = has_text or papers.has_text(source)
    end
    local problem = errors[1] or not has_text and "no source has any text but the paper's own"
    if path_by_id[paper.paper_id] then
      run.stop(("%s and %s have the same paper_id"):format(path_by_id[paper.paper_id], entry.path))
    end
    paper.problem = problem and ("%s: %s"):format(entry.path, problem) or nil
    paper.sources_digest = parsed and not problem and setup.sources_digest(parsed.sources) or nil
    planned[position], path_by_id[paper.paper_id] = paper, entry.path
  end
  return planned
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

---Finds the model's episodes, selected or not, whose prompts, tools, settings or sources have since changed.
---@param study ideas.Setup
---@param own ideas.Episode[]
---@param planned ideas.PlannedPaper[]
---@return table<ideas.Episode, string> changes, integer count
local function outdated(study, own, planned)
  local digests, changes, count = {}, {}, 0
  for _, paper in ipairs(planned) do
    digests[paper.paper_id] = paper.sources_digest
  end
  for _, episode in ipairs(own) do
    if episode.digest and episode.turns > 0 and is_in_taxonomy(episode.condition) then
      changes[episode] = episode.digest ~= setup.digest(study, episode.condition) and "prompts, tools or settings"
        or (digests[episode.paper_id] or episode.sources_digest) ~= episode.sources_digest and "sources"
        or nil
      count = count + (changes[episode] and 1 or 0)
    end
  end
  return changes, count
end

---Sorts the saved episodes of a job into the one that it reuses and those that it replaces.
---@param job ideas.Job
---@param saved ideas.Episode[] Those with the key of the job.
---@param is_outdated fun(episode: ideas.Episode): boolean
---@param max_turns integer
local function assign_saved(job, saved, is_outdated, max_turns)
  for _, episode in ipairs(saved) do
    local can_resume = episodes.can_resume(episode, max_turns)
    if is_outdated(episode) then
      table.insert(job.replaces, episode)
    elseif episode.idea then
      job.done = episode
    elseif episode.digest then
      job.attempt = episode.attempt + (can_resume and 0 or 1)
      job.replaces[#job.replaces + 1] = not can_resume and episode or nil
    end
  end
end

---If nothing is outdated, missing or left by an earlier `--redo`, then `--redo` runs every episode again. Otherwise it
---runs only those, so that a `--redo` that was killed can be continued.
---@param jobs ideas.Job[]
---@param wanted table<string, string> What earlier runs set out to run again.
---@param redo boolean
local function plan_redo(jobs, wanted, redo)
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
      run.warn(("an earlier --redo stopped with %d of these episodes left; give --redo to continue it"):format(#left))
    end
    return
  elseif left[1] then
    run.log(("continuing an earlier --redo, which has %d of these episodes left"):format(#left))
  elseif is_complete then
    run.log("nothing is out of date, so --redo runs each of these episodes again, as a new sample")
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
local function record_served_model(own, jobs, changes)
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

---@param study ideas.Setup
---@param entries ideas.PaperFile[]
---@param conditions ideas.Condition[]
---@param saved ideas.Episodes
---@param redo boolean
---@param reruns table<string, string> As `ideas.ideation.redo_list` lists them.
---@return ideas.Job[]
function plan.jobs(study, entries, conditions, saved, redo, reruns)
  local own, by_key, other_model = {}, {}, nil
  for _, episode in ipairs(saved.all) do
    local key = keys.of(episode)
    by_key[key] = by_key[key] or {}
    table.insert(by_key[key], episode)
    own[#own + 1] = episode.source == study.model.name and episode or nil
    other_model = episode.source ~= study.model.name and episode.source or other_model
  end
  local planned, jobs, without_digest = planned_papers(entries), {}, 0
  local changes, changed = outdated(study, own, planned)
  for _, episode in ipairs(redo and {} or own) do
    if changes[episode] then
      local form =
        "%d saved episodes, such as %s, were made with other %s; give --redo to replace them, or another --runs-dir"
      run.stop(form:format(changed, episode.path, changes[episode]))
    end
    without_digest = without_digest + (episode.idea and not episode.digest and 1 or 0)
  end
  for _, paper in ipairs(planned) do
    for _, condition in ipairs(conditions) do
      ---@type ideas.Job
      local job = {
        id = "",
        paper_id = paper.paper_id,
        source = study.model.name,
        condition = condition,
        seed = paper,
        replaces = {},
        attempt = 1,
      }
      job.id = keys.of(job)
      assign_saved(job, by_key[job.id] or {}, function(episode)
        changed = changed - (changes[episode] and 1 or 0)
        return changes[episode] ~= nil or redo and not episode.digest
      end, study.max_turns)
      table.insert(jobs, job)
    end
  end
  plan_redo(jobs, reruns, redo)
  record_served_model(own, jobs, changes)
  progress.warn_count("%d episodes that are out of date are not among those selected, and stay as they are", changed)
  progress.warn_count(
    "%d saved episodes do not say how they were made; they are kept unless you give --redo",
    without_digest
  )
  if other_model then
    run.warn(("the study also has episodes of %s, which are analysed separately"):format(other_model))
  end
  return jobs
end

return plan
