-- Reads and checks the labelled ideas that `ideas analyze` compares.

local annotations = require("ideas.annotate.annotations")
local axes = require("ideas.axes")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local inventory = require("ideas.annotate.inventory")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local records = require("warrant.records")
local run = require("warrant.run")
local selection = require("ideas.analysis.selection")

local labelled = {}

---A spreadsheet's labels were typed by hand, so there a label that the taxonomy lacks is a mistake.
---@param rows ideas.Annotation[]
---@param path string
---@param lines table<ideas.Annotation, integer>
local function check_spelling(rows, path, lines)
  for _, row in ipairs(records.format(path) == "sheet" and rows or {}) do
    for _, axis in ipairs(axes) do
      if not axis.definitions[row.labels[axis.name]] then
        local form = "%s:%d: %s must be one of %s, not %s"
        run.stop(form:format(path, lines[row], axis.name, table.concat(axis.keys, ", "), row.labels[axis.name]))
      end
    end
  end
end

---@param rows ideas.Annotation[]
---@param path string
local function check_judges(rows, path)
  local seen, ways, digest = {}, 0, nil
  for _, row in ipairs(rows) do
    if not row.is_edited then
      if digest and row.digest and row.digest ~= digest then
        run.stop(
          path .. " has labels of several judges or prompts; run `ideas annotate --redo` to have one judge label all"
        )
      end
      local way = ("%s %s"):format(row.judge, row.digest)
      ways, digest = ways + (seen[way] and 0 or 1), digest or row.digest
      seen[way] = true
    end
  end
  if ways > 1 then
    run.warn(("the rows come from %d judges or prompts; `ideas annotate --redo` relabels them with one"):format(ways))
  end
end

---@param flags table
---@return ideas.Annotation[] rows, ideas.AuthoredIdea[] lost, table<string, integer> left_out
function labelled.read(flags)
  local path = paths.annotations(flags)
  local is_named = paths.is_custom(flags.annotations, paths.flags.annotations.default --[[@as string]])
  if path ~= paths.sample_annotations and not fs.exists(path) then
    run.stop(path .. " does not exist; `warrant ideas annotate` makes it")
  end
  local all, lines = annotations.read(path)
  local chosen = selection.of(inventory.load(flags, "analysed"), all, is_named)
  local rows = chosen.rows --[[@as ideas.Annotation[] ]]
  local lost = chosen.pending
  progress.warn_count("ideas with no annotation, which count as lost: %d", #lost)
  if #rows == 0 then
    run.stop(path .. " has no labelled idea")
  end
  check_spelling(rows, path, lines)
  check_judges(rows, path)
  return rows, table.move(chosen.failed, 1, #chosen.failed, #lost + 1, lost), chosen.left_out
end

---@param rows ideas.Annotation[]
---@return table<string, string[]> labels By axis.
---@return { axis: string, label: string, rows: integer }[] strays
function labelled.labels(rows)
  local labels, unknown_labels = {}, {}
  for _, axis in ipairs(axes) do
    local counts
    labels[axis.name], counts = groups.labels(rows, axis)
    for position = #axis.keys + 1, #labels[axis.name] do
      local label = labels[axis.name][position]
      table.insert(unknown_labels, { axis = axis.name, label = label, rows = counts[label] })
      run.warn(
        ("%s is not in the taxonomy's %s, and counts as an extra label: %d rows"):format(
          label,
          axis.name,
          counts[label]
        )
      )
    end
  end
  return labels, unknown_labels
end

return labelled
