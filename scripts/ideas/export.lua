local annotations = require("ideas.annotate.annotations")
local collection = require("ideas.annotate.collection")
local exports = require("ideas.analysis.exports")
local fs = require("warrant.fs")
local inventory = require("ideas.annotate.inventory")
local jsonl = require("warrant.jsonl")
local keys = require("ideas.study.keys")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local records = require("warrant.records")
local representation = require("ideas.analysis.representation")
local run = require("warrant.run")
local task = require("warrant.task")

local FILES = { "ideas.md", "ideas.csv", "trajectories.jsonl", "rewards.jsonl" }

---The last annotation of the current version of each idea.
---@param study ideas.Inventory
---@param ideas ideas.StudyIdea[]
---@param annotated ideas.Annotation[]
---@return table<string, ideas.Annotation>
local function latest_labels(study, ideas, annotated)
  local by_key, judged = {}, {}
  for _, study_idea in ipairs(ideas) do
    by_key[study_idea.id] = study_idea.idea
  end
  for _, row in ipairs(annotated) do
    local is_of_idea = by_key[row.key] and row:matches(by_key[row.key])
    if row.labels and is_of_idea and not inventory.is_placeholder(study, row) then
      judged[row.key] = row
    end
  end
  return judged
end

---Stops if an incomplete export would replace an earlier one.
---@param folder string
---@param is_complete boolean
local function refuse_partial_overwrite(folder, is_complete)
  for _, name in ipairs(not is_complete and not run.may_overwrite() and FILES or {}) do
    if fs.exists(fs.join(folder, name)) then
      local form = "some files could not be read, so the export in %s stays as it was; --overwrite exports without them"
      run.stop(form:format(folder))
    end
  end
end

---@param saved ideas.Episodes
---@param with_failed boolean
---@return ideas.Episode[] chosen, integer no_idea Those that are left out, placeholders aside.
local function choose_episodes(saved, with_failed)
  local chosen, no_idea = {}, 0
  for _, episode in ipairs(saved.all) do
    if episode == saved.by_key[keys.of(episode)] then
      local is_chosen = episode.idea or with_failed and episode.ending
      chosen[#chosen + 1] = is_chosen and episode or nil
      no_idea = no_idea + ((is_chosen or episode.placeholder) and 0 or 1)
    end
  end
  progress.warn_count("episodes with no idea, which are left out: %d", no_idea)
  return chosen, no_idea
end

---Streams the transcripts, one at a time.
---@param chosen ideas.Episode[]
---@param folder string
---@return ideas.Episode[] written, integer unreadable
local function write_trajectories(chosen, folder)
  local written, position, incomplete, unreadable = {}, 0, 0, 0
  jsonl.write(fs.join(folder, "trajectories.jsonl"), function()
    while position < #chosen do
      position = position + 1
      local problem, trajectory = task.attempt(function()
        return exports.trajectory(chosen[position])
      end)
      if trajectory then
        table.insert(written, chosen[position])
        return trajectory
      elseif problem then
        run.warn("a trajectory is left out: " .. problem)
      end
      incomplete, unreadable = incomplete + (problem and 0 or 1), unreadable + (problem and 1 or 0)
    end
    refuse_partial_overwrite(folder, unreadable == 0)
  end)
  progress.warn_count(
    "trajectories left out, since their transcripts lack a message between two replies: %d",
    incomplete
  )
  return written, unreadable
end

---@type warrant.Command
return {
  about = "Export the ideas as Markdown and CSV, and the episodes as chat JSONL with a file of rewards",
  flags = {
    into = { default = "data/export", help = "The folder to write to" },
    embeddings = representation.flag,
    with_failed = { default = false, help = "Also export the episodes that ended with no idea" },
    papers_dir = paths.flags.papers_dir,
    runs_dir = paths.flags.runs_dir,
    annotations = paths.flags.annotations,
  },

  main = function(flags)
    paths.must_exist(flags, "papers_dir", "runs_dir", "annotations")
    local path = paths.annotations(flags)
    for _, name in ipairs(FILES) do
      run.check_output("--into", fs.join(flags.into, name), { path })
    end
    local study = inventory.load(flags)
    local annotated = (fs.exists(path) or path == paths.sample_annotations) and annotations.read(path) or {}
    local ideas, paper_summaries = collection.ideas(study, annotated), study.paper_summaries
    local left_out = { placeholders = inventory.report_placeholders(study, annotated) }
    if #ideas == 0 and #study.episodes.all == 0 then
      run.stop("there are no ideas yet; `warrant ideas extract` and `warrant ideas ideate` make them")
    end
    refuse_partial_overwrite(flags.into, next(study.unreadable) == nil)
    local judged, with_idea, rewards = latest_labels(study, ideas, annotated), {}, {}
    local chosen, no_idea = choose_episodes(study.episodes, flags.with_failed)
    for _, episode in ipairs(chosen) do
      with_idea[#with_idea + 1] = episode.idea and episode
    end
    local terms = flags.embeddings and representation.of(with_idea, paper_summaries, flags.embeddings) or {}
    local columns, rows = exports.table(ideas, paper_summaries, judged)

    -- Written first, since it is the only file that a broken transcript can still stop.
    local written, unreadable = write_trajectories(chosen, flags.into)
    for position, episode in ipairs(written) do
      rewards[position] = exports.rewards(episode, episode.idea and judged[keys.of(episode)], terms[episode])
    end
    jsonl.write(fs.join(flags.into, "rewards.jsonl"), rewards)
    fs.write(fs.join(flags.into, "ideas.md"), exports.markdown(rows))
    records.write(fs.join(flags.into, "ideas.csv"), rows, { columns = columns })
    left_out.no_idea, left_out.trajectories = no_idea, #chosen - #written
    run.record({
      output = fs.join(flags.into, "trajectories.jsonl"),
      folder = flags.into,
      left_out = left_out,
      metrics = { ideas = #ideas, trajectories = #written },
    })
    run.log("ideas.md, ideas.csv, trajectories.jsonl and rewards.jsonl are in " .. flags.into)
    if unreadable > 0 then
      run.stop(("transcripts that could not be read: %d"):format(unreadable))
    end
  end,
}
