local charts = require("ideas.analysis.charts")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local keys = require("ideas.study.keys")
local label_tables = require("ideas.analysis.label_tables")
local labelled = require("ideas.analysis.labelled")
local paper_files = require("ideas.corpus.paper_files")
local paths = require("ideas.study.paths")
local representation = require("ideas.analysis.representation")
local run = require("warrant.run")
local sheet = require("ideas.analysis.sheet")
local summaries = require("ideas.corpus.summaries")

---@type warrant.Command
return {
  about = "Compare the labels of models' ideas with those of the papers' own ideas, in tables and charts",
  flags = {
    annotations = paths.flags.annotations,
    split_conditions = {
      default = false,
      help = "Report each steering condition separately, instead of pooling them for each model",
    },
    embeddings = representation.flag,
    papers_dir = paths.flags.papers_dir,
    runs_dir = paths.flags.runs_dir,
    into = { help = "The folder for CSV and SVG files [default: the run's folder]" },
  },

  main = function(flags)
    paths.must_exist(flags, "papers_dir", "runs_dir")
    local rows, lost, left_out = labelled.read(flags)
    local labels, unknown_labels = labelled.labels(rows)
    local all, folder = groups.of(rows, flags.split_conditions, lost), flags.into or run.dir()
    local files = charts.plan(all, folder)
    for _, name in ipairs(flags.into and label_tables.names(flags.embeddings ~= nil) or {}) do
      run.check_output("--into", sheet.path(folder, name))
    end
    for _, file in ipairs(flags.into and files or {}) do
      run.check_output("--into", file.path)
    end
    for _, group in ipairs(all) do
      groups.measure(group, all, labels)
    end
    if all[1].source ~= keys.human or #all[1].rows == 0 then
      run.warn(
        "no human ideas are labelled, so there is nothing to compare with; run `ideas extract` and `ideas annotate`"
      )
    end
    local sheets = {
      label_tables.distances(all),
      label_tables.obedience(all),
      label_tables.diagnostics(all),
      label_tables.counts(all, labels),
    }
    local fields = {
      groups = sheet.flat(sheets[1]),
      steering = sheet.flat(sheets[2]),
      diagnostics = sheet.flat(sheets[3]),
      distributions = sheet.flat(sheets[4]),
    }
    if flags.embeddings then
      local paper_summaries = summaries.load(flags.papers_dir, paper_files.read_without_leaks)
      local terms = representation.of(rows, paper_summaries, flags.embeddings)
      local means, each = label_tables.representation(all, terms)
      fields.representation, sheets[#sheets + 1], sheets[#sheets + 2] = sheet.flat(means), means, each
    end
    fields.folder, fields.left_out, fields.output = folder, left_out, fs.join(run.dir(), "groups.jsonl")
    fields.labels_not_in_taxonomy, fields.metrics = json.array(unknown_labels), { ideas = #rows }
    jsonl.write(fields.output, fields.groups)
    for _, file in ipairs(files) do
      fs.write(file.path, file.draw(file.series, labels))
    end
    print(sheet.write_all(sheets, fields.folder))
    run.record(fields)
    run.log("the CSV files and charts are in " .. fields.folder)
  end,
}
