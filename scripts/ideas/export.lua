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

---The annotations that are of the ideas as they are now.
---@param ideas ideas.Collected[]
---@param annotated ideas.Annotated[]
---@return table<string, ideas.Annotated>
local function judgements(ideas, annotated)
  local latest, judged = {}, {}
  for _, row in ipairs(annotated) do
    latest[row.key] = row
  end
  for _, collected in ipairs(ideas) do
    local row = latest[collected.id]
    judged[collected.id] = row and annotations.is_of(row, collected.idea) and row or nil
  end
  return judged
end

---Streams the transcripts, one at a time.
---@param chosen ideas.Episode[]
---@param path string
---@return ideas.Episode[] written, integer unreadable
local function write_trajectories(chosen, path)
  local written, position, incomplete, unreadable = {}, 0, 0, 0
  jsonl.write(path, function()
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
    local path, held, chosen = places.annotations(flags), holdings.load(flags), {}
    local saved, outlines = held.episodes, held.outlines
    local has_file = fs.exists(path) or path == places.sample_annotations and #saved.all == 0
    local annotated = has_file and annotations.read(path) or {}
    local ideas = collection.ideas(held, annotated)
    if #ideas == 0 and #saved.all == 0 then
      run.stop("there are no ideas yet; `warrant ideas extract` and `warrant ideas ideate` make them")
    end
    local sheet = fs.join(flags.into, "ideas.csv")
    run.check_output("--into", sheet, { path })
    local judged = judgements(ideas, annotated)
    fs.write(fs.join(flags.into, "ideas.md"), exports.markdown(ideas, outlines, judged))
    local columns, rows = exports.table(ideas, outlines, judged)
    records.write(sheet, rows, { columns = columns })

    for _, episode in ipairs(saved.all) do
      local counts = episode == saved.by_key[annotations.key(episode)]
      chosen[#chosen + 1] = counts and (episode.idea or flags.with_failed and episode.ending) and episode or nil
    end
    local output, rewards, with_idea = fs.join(flags.into, "trajectories.jsonl"), {}, {}
    local written, unreadable = write_trajectories(chosen, output)
    for _, episode in ipairs(written) do
      with_idea[#with_idea + 1] = episode.idea and episode
    end
    local terms = flags.embeddings and representation.of(with_idea, outlines, flags.embeddings) or {}
    for position, episode in ipairs(written) do
      rewards[position] = exports.rewards(episode, episode.idea and judged[annotations.key(episode)], terms[episode])
    end
    jsonl.write(fs.join(flags.into, "rewards.jsonl"), rewards)
    run.record({ output = output, folder = flags.into, metrics = { ideas = #ideas, trajectories = #written } })
    run.log("ideas.md, ideas.csv, trajectories.jsonl and rewards.jsonl are in " .. flags.into)
    if unreadable > 0 then
      run.stop(("transcripts that could not be read: %d"):format(unreadable))
    end
  end,
}
