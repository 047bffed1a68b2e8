local annotations = require("ideas.annotations")
local axes = require("ideas.axes")
local charts = require("ideas.analysis.charts")
local collection = require("ideas.collection")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local holdings = require("ideas.holdings")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local places = require("ideas.places")
local representation = require("ideas.analysis.representation")
local run = require("warrant.run")
local sheet = require("ideas.analysis.sheet")
local substance = require("ideas.substance")
local tables = require("ideas.analysis.tables")

---Below this, resampling papers gives intervals that are too narrow.
local FEW_PAPERS = 30

---The labelled rows. What a reader should know of the others, and of these, is said.
---@param flags table
---@return ideas.Annotated[]
local function labelled_rows(flags)
  local path, is_named = places.annotations(flags), flags.annotations ~= places.flags.annotations.default
  if path ~= places.sample_annotations and not fs.exists(path) then
    run.stop(path .. " does not exist; `warrant ideas annotate` makes it")
  end
  local all = holdings.to_analyse(flags, annotations.read(path), annotations.is_of, is_named)
  local rows, seen, ways, counts = {}, {}, {}, { ways = 0, repeated = 0, thin = 0 }
  for _, row in ipairs(all) do
    if row.labels then
      local way = ("%s %s"):format(row.judge, row.digest)
      counts.ways, counts.repeated = counts.ways + (ways[way] and 0 or 1), counts.repeated + (seen[row.key] and 1 or 0)
      counts.thin = counts.thin + (row.idea and substance.complaint(row.idea) and 1 or 0)
      rows[#rows + 1], seen[row.key], ways[way] = row, true, true
    end
  end
  for _, caveat in ipairs({
    { #all - #rows, "rows with no annotation, which are left out: %d" },
    { counts.repeated, "rows that repeat a paper, source and condition, which all count: %d" },
    { counts.thin, "ideas that are short or placeholders, which all count: %d" },
    {
      counts.ways > 1 and counts.ways or 0,
      "the rows come from %d judges or prompts; `ideas annotate --redo` mends that",
    },
  }) do
    if caveat[1] > 0 then
      run.warn(caveat[2]:format(caveat[1]))
    end
  end
  return #rows > 0 and rows or run.stop(path .. " has no labelled idea")
end

---@param rows ideas.Annotated[]
---@return table<string, string[]> labels By axis.
---@return { axis: string, label: string, rows: integer }[] strays
local function labels_of(rows)
  local labels, strays = {}, {}
  for _, axis in ipairs(axes) do
    local counts
    labels[axis.name], counts = groups.labels(rows, axis)
    for position = #axis.keys + 1, #labels[axis.name] do
      local label = labels[axis.name][position]
      table.insert(strays, { axis = axis.name, label = label, rows = counts[label] })
      run.warn(
        ("%s is not in the taxonomy's %s, and counts as a further label: %d rows"):format(
          label,
          axis.name,
          counts[label]
        )
      )
    end
  end
  return labels, strays
end

---@param all ideas.GroupFigures[]
---@param labels table<string, string[]>
---@param folder string
local function write_charts(all, labels, folder)
  local people = all[1].group.source == annotations.human and all[1]
  for _, figures in ipairs(all) do
    if figures ~= people or #all == 1 then
      local series = people and figures ~= people and { people, figures } or { figures }
      local name = fs.safe_name((figures.group.name:gsub(" ", "--")))
      fs.write(fs.join(folder, name .. ".labels.svg"), charts.distributions(series, labels))
      fs.write(fs.join(folder, name .. ".grid.svg"), charts.grids(series, labels))
    end
  end
end

---@type warrant.Command
return {
  about = "Compare the labels of models' ideas with those of the human ones, in tables and charts",
  flags = {
    annotations = places.flags.annotations,
    split_conditions = { default = false, help = "a group for each model and steering condition" },
    embeddings = representation.flag,
    papers_dir = places.flags.papers_dir,
    runs_dir = places.flags.runs_dir,
    into = { help = "the folder for CSV and SVG files [default: the run's own]" },
  },

  main = function(flags)
    places.must_exist(flags, "papers_dir", "runs_dir")
    local rows = labelled_rows(flags)
    local labels, strays = labels_of(rows)
    local all, measured, fewest = groups.of(rows, flags.split_conditions), {}, math.huge
    for position, group in ipairs(all) do
      measured[position], fewest = groups.figures(group, all, labels), math.min(fewest, group.papers)
    end
    if all[1].source ~= annotations.human then
      run.warn("there are no human rows, so no distance is measured; `ideas extract` and `ideas annotate` make them")
    end
    if fewest < FEW_PAPERS then
      run.warn(("a group has only %d papers; below about %d, intervals are too narrow"):format(fewest, FEW_PAPERS))
    end
    local sheets = {
      tables.distances(measured),
      tables.obedience(measured),
      tables.diagnostics(measured),
      tables.counts(measured, labels),
    }
    local fields = {
      groups = sheet.flat(sheets[1]),
      steering = sheet.flat(sheets[2]),
      diagnostics = sheet.flat(sheets[3]),
      distributions = sheet.flat(sheets[4]),
    }
    if flags.embeddings then
      local terms = representation.of(rows, collection.outlines(flags.papers_dir), flags.embeddings)
      local means, each = tables.representation(measured, terms)
      fields.representation, sheets[#sheets + 1], sheets[#sheets + 2] = sheet.flat(means), means, each
    end
    fields.folder, fields.output = flags.into or run.dir(), fs.join(run.dir(), "groups.jsonl")
    fields.labels_not_in_taxonomy, fields.metrics = json.array(strays), { ideas = #rows }
    jsonl.write(fields.output, fields.groups)
    write_charts(measured, labels, fields.folder)
    print(sheet.publish(sheets, fields.folder))
    run.record(fields)
    run.log("the CSV files and charts are in " .. fields.folder)
  end,
}
