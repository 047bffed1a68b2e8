local annotations = require("ideas.annotations")
local collection = require("ideas.collection")
local exports = require("ideas.exports")
local fs = require("warrant.fs")
local holdings = require("ideas.holdings")
local jsonl = require("warrant.jsonl")
local places = require("ideas.places")
local records = require("warrant.records")
local representation = require("ideas.analysis.representation")
local run = require("warrant.run")
local task = require("warrant.task")

local FILES = { "ideas.md", "ideas.csv", "trajectories.jsonl", "rewards.jsonl" }

---The last labels of each idea as it is now.
---@param held ideas.Holdings
---@param ideas ideas.Collected[]
---@param annotated ideas.Annotated[]
---@return table<string, ideas.Annotated>
local function judgements(held, ideas, annotated)
  local by_key, judged = {}, {}
  for _, collected in ipairs(ideas) do
    by_key[collected.id] = collected.idea
  end
  for _, row in ipairs(annotated) do
    local is_of_idea = by_key[row.key] and annotations.is_of(row, by_key[row.key])
    if row.labels and is_of_idea and not holdings.is_placeholder(held, row, annotations.is_of) then
      judged[row.key] = row
    end
  end
  return judged
end

---Stops before an export that lacks something takes the place of an earlier one.
---@param folder string
---@param is_whole boolean
local function keep_earlier_export(folder, is_whole)
  for _, name in ipairs(not is_whole and not run.may_overwrite() and FILES or {}) do
    if fs.exists(fs.join(folder, name)) then
      local form = "some files could not be read, so the export in %s stays as it was; --overwrite exports without them"
      run.stop(form:format(folder))
    end
  end
end

---@param saved ideas.Episodes
---@param with_failed boolean
---@return ideas.Episode[] chosen, integer no_idea Those that are left out, placeholders aside.
local function episodes_to_export(saved, with_failed)
  local chosen, no_idea = {}, 0
  for _, episode in ipairs(saved.all) do
    if episode == saved.by_key[annotations.key(episode)] then
      local is_chosen = episode.idea or with_failed and episode.ending
      chosen[#chosen + 1] = is_chosen and episode or nil
      no_idea = no_idea + ((is_chosen or episode.placeholder) and 0 or 1)
    end
  end
  if no_idea > 0 then
    run.warn(("episodes with no idea, which are left out: %d"):format(no_idea))
  end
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
    keep_earlier_export(folder, unreadable == 0)
  end)
  if incomplete > 0 then
    run.warn(
      ("trajectories left out, since their transcripts lack a message between two replies: %d"):format(incomplete)
    )
  end
  return written, unreadable
end

---@type warrant.Command
return {
  about = "Write the ideas as Markdown and CSV, and the episodes as chat JSONL with their rewards apart",
  flags = {
    into = { default = "data/export", help = "the folder to write to" },
    embeddings = representation.flag,
    with_failed = { default = false, help = "also the trajectories that ended with no idea" },
    papers_dir = places.flags.papers_dir,
    runs_dir = places.flags.runs_dir,
    annotations = places.flags.annotations,
  },

  main = function(flags)
    places.must_exist(flags, "papers_dir", "runs_dir", "annotations")
    local path = places.annotations(flags)
    for _, name in ipairs(FILES) do
      run.check_output("--into", fs.join(flags.into, name), { path })
    end
    local held = holdings.load(flags)
    local annotated = (fs.exists(path) or path == places.sample_annotations) and annotations.read(path) or {}
    local ideas, outlines = collection.ideas(held, annotated), held.outlines
    local left_out = { placeholders = holdings.report_placeholders(held, annotated, annotations.is_of) }
    if #ideas == 0 and #held.episodes.all == 0 then
      run.stop("there are no ideas yet; `warrant ideas extract` and `warrant ideas ideate` make them")
    end
    keep_earlier_export(flags.into, next(held.unreadable) == nil)
    local judged, with_idea, rewards = judgements(held, ideas, annotated), {}, {}
    local chosen, no_idea = episodes_to_export(held.episodes, flags.with_failed)
    for _, episode in ipairs(chosen) do
      with_idea[#with_idea + 1] = episode.idea and episode
    end
    local terms = flags.embeddings and representation.of(with_idea, outlines, flags.embeddings) or {}
    local markdown, columns, rows = exports.markdown(ideas, outlines, judged), exports.table(ideas, outlines, judged)

    -- First, as the last step that may fail on the study's files.
    local written, unreadable = write_trajectories(chosen, flags.into)
    for position, episode in ipairs(written) do
      rewards[position] = exports.rewards(episode, episode.idea and judged[annotations.key(episode)], terms[episode])
    end
    jsonl.write(fs.join(flags.into, "rewards.jsonl"), rewards)
    fs.write(fs.join(flags.into, "ideas.md"), markdown)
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
