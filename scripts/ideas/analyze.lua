local annotations = require("ideas.annotations")
local axes = require("ideas.axes")
local charts = require("ideas.analysis.charts")
local collection = require("ideas.collection")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local holdings = require("ideas.holdings")
local intake = require("warrant.intake")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local places = require("ideas.places")
local representation = require("ideas.analysis.representation")
local run = require("warrant.run")
local selection = require("ideas.analysis.selection")
local sheet = require("ideas.analysis.sheet")
local tables = require("ideas.analysis.tables")

---A person typed a sheet's labels, so there one that the taxonomy lacks is a mistake.
---@param rows ideas.Annotated[]
---@param path string
---@param lines table<ideas.Annotated, integer>
local function check_spelling(rows, path, lines)
  for _, row in ipairs(intake.format(path) == "sheet" and rows or {}) do
    for _, axis in ipairs(axes) do
      if not axis.definitions[row.labels[axis.name]] then
        local form = "%s:%d: %s must be one of %s, not %s"
        run.stop(form:format(path, lines[row], axis.name, table.concat(axis.keys, ", "), row.labels[axis.name]))
      end
    end
  end
end

---@param rows ideas.Annotated[]
---@param path string
local function check_judges(rows, path)
  local seen, ways, digest = {}, 0, nil
  for _, row in ipairs(rows) do
    if not row.is_edited then
      if digest and row.digest and row.digest ~= digest then
        run.stop(path .. " has labels of several judges or prompts; `ideas annotate --redo` has one label them all")
      end
      local way = ("%s %s"):format(row.judge, row.digest)
      ways, digest = ways + (seen[way] and 0 or 1), digest or row.digest
      seen[way] = true
    end
  end
  if ways > 1 then
    run.warn(("the rows come from %d judges or prompts; `ideas annotate --redo` mends that"):format(ways))
  end
end

---@param flags table
---@return ideas.Annotated[] labelled, ideas.Authored[] lost, table<string, integer> left_out
local function read_rows(flags)
  local path = places.annotations(flags)
  local is_named = places.is_named(flags.annotations, places.flags.annotations.default --[[@as string]])
  if path ~= places.sample_annotations and not fs.exists(path) then
    run.stop(path .. " does not exist; `warrant ideas annotate` makes it")
  end
  local all, lines = annotations.read(path)
  local chosen = selection.of(holdings.load(flags, "analysed"), all, annotations.is_of, is_named)
  local rows, lost =
    chosen.rows, --[[@as ideas.Annotated[] ]]
    chosen.pending
  if #lost > 0 then
    run.warn(("ideas with no annotation, which count as lost: %d"):format(#lost))
  end
  if #rows == 0 then
    run.stop(path .. " has no labelled idea")
  end
  check_spelling(rows, path, lines)
  check_judges(rows, path)
  return rows, table.move(chosen.failed, 1, #chosen.failed, #lost + 1, lost), chosen.left_out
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

---@class ideas.ChartFile
---@field path string
---@field draw fun(series: ideas.GroupFigures[], labels: table<string, string[]>): string
---@field series integer[] Its groups' places among all.

---Two for each model's group, beside people's, or for people's if no other has rows.
---@param all ideas.Group[]
---@param folder string
---@return ideas.ChartFile[]
local function chart_files(all, folder)
  local has_people, drawn, files = all[1].source == annotations.human and #all[1].rows > 0, {}, {}
  for position, group in ipairs(all) do
    drawn[#drawn + 1] = #group.rows > 0 and group.source ~= annotations.human and position or nil
  end
  for _, position in ipairs(drawn[1] and drawn or { 1 }) do
    local stem = fs.join(folder, fs.safe_name((all[position].name:gsub(" ", "--"))))
    local series = has_people and position > 1 and { 1, position } or { position }
    table.insert(files, { path = stem .. ".labels.svg", draw = charts.distributions, series = series })
    table.insert(files, { path = stem .. ".grid.svg", draw = charts.grids, series = series })
  end
  return files
end

---@param files ideas.ChartFile[]
---@param measured ideas.GroupFigures[]
---@param labels table<string, string[]>
local function write_charts(files, measured, labels)
  for _, file in ipairs(files) do
    fs.write(file.path, file.draw({ measured[file.series[1]], measured[file.series[2]] }, labels))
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
    local rows, lost, left_out = read_rows(flags)
    local labels, strays = labels_of(rows)
    local all, measured, folder = groups.of(rows, flags.split_conditions, lost), {}, flags.into or run.dir()
    local files = chart_files(all, folder)
    for _, name in ipairs(flags.into and tables.names(flags.embeddings ~= nil) or {}) do
      run.check_output("--into", sheet.path(folder, name))
    end
    for _, file in ipairs(flags.into and files or {}) do
      run.check_output("--into", file.path)
    end
    for position, group in ipairs(all) do
      measured[position] = groups.figures(group, all, labels)
    end
    if all[1].source ~= annotations.human or #all[1].rows == 0 then
      run.warn("there are no human rows, so no distance is measured; `ideas extract` and `ideas annotate` make them")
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
    fields.folder, fields.left_out, fields.output = folder, left_out, fs.join(run.dir(), "groups.jsonl")
    fields.labels_not_in_taxonomy, fields.metrics = json.array(strays), { ideas = #rows }
    jsonl.write(fields.output, fields.groups)
    write_charts(files, measured, labels)
    print(sheet.publish(sheets, fields.folder))
    run.record(fields)
    run.log("the CSV files and charts are in " .. fields.folder)
  end,
}
