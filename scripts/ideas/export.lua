local annotations = require("ideas.annotate.annotations")
local collection = require("ideas.annotate.collection")
local export_files = require("ideas.analysis.export_files")
local exports = require("ideas.analysis.exports")
local fs = require("warrant.fs")
local inventory = require("ideas.annotate.inventory")
local jsonl = require("warrant.jsonl")
local keys = require("ideas.study.keys")
local paths = require("ideas.study.paths")
local records = require("warrant.records")
local representation = require("ideas.analysis.representation")
local run = require("warrant.run")

---@type warrant.Command
return {
  about = "Export the ideas as Markdown and CSV, and the episodes as chat JSONL with a file of rewards",
  flags = {
    into = { default = "data/export", help = "the folder to write to" },
    embeddings = representation.flag,
    with_failed = { default = false, help = "also export the episodes that ended with no idea" },
    papers_dir = paths.flags.papers_dir,
    runs_dir = paths.flags.runs_dir,
    annotations = paths.flags.annotations,
  },

  main = function(flags)
    paths.must_exist(flags, "papers_dir", "runs_dir", "annotations")
    local path = paths.annotations(flags)
    for _, name in ipairs(export_files.names) do
      run.check_output("--into", fs.join(flags.into, name), { path })
    end
    local study = inventory.load(flags)
    local annotated = (fs.exists(path) or path == paths.sample_annotations) and annotations.read(path) or {}
    local ideas, paper_summaries = collection.ideas(study, annotated), study.paper_summaries
    local left_out = { placeholders = inventory.report_placeholders(study, annotated, annotations.matches) }
    if #ideas == 0 and #study.episodes.all == 0 then
      run.stop("there are no ideas yet; `warrant ideas extract` and `warrant ideas ideate` make them")
    end
    export_files.refuse_partial_overwrite(flags.into, next(study.unreadable) == nil)
    local judged, with_idea, rewards = export_files.latest_labels(study, ideas, annotated), {}, {}
    local chosen, no_idea = export_files.choose_episodes(study.episodes, flags.with_failed)
    for _, episode in ipairs(chosen) do
      with_idea[#with_idea + 1] = episode.idea and episode
    end
    local terms = flags.embeddings and representation.of(with_idea, paper_summaries, flags.embeddings) or {}
    local markdown, columns, rows =
      exports.markdown(ideas, paper_summaries, judged), exports.table(ideas, paper_summaries, judged)

    -- Written first, since it is the only file that a broken transcript can still stop.
    local written, unreadable = export_files.write_trajectories(chosen, flags.into)
    for position, episode in ipairs(written) do
      rewards[position] = exports.rewards(episode, episode.idea and judged[keys.of(episode)], terms[episode])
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
