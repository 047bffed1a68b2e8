---Compares each group of labelled ideas with the human ones.

local annotations = require("ideas.annotations")
local axes = require("ideas.axes")
local metrics = require("warrant.metrics")
local prompts = require("ideas.prompts")
local steering = require("ideas.steering")

local groups = {}

---@class ideas.Group
---@field name string
---@field source string
---@field condition? string
---@field rows table[]
---@field papers integer

---People first, then by name.
---@param rows { source: string, paper_id: string, condition?: ideas.Condition }[]
---@param split_conditions boolean
---@return ideas.Group[]
function groups.of(rows, split_conditions)
  local by_name, list, seen = {}, {}, {}
  for _, row in ipairs(rows) do
    local condition = split_conditions and row.condition and steering.name(row.condition) or nil
    local name = condition and ("%s %s"):format(row.source, condition) or row.source
    if not by_name[name] then
      by_name[name], seen[name] = { name = name, source = row.source, condition = condition, rows = {}, papers = 0 }, {}
      table.insert(list, by_name[name])
    end
    table.insert(by_name[name].rows, row)
    by_name[name].papers, seen[name][row.paper_id] = by_name[name].papers + (seen[name][row.paper_id] and 0 or 1), true
  end
  table.sort(list, function(a, b)
    if (a.source == annotations.human) ~= (b.source == annotations.human) then
      return a.source == annotations.human
    end
    return a.name < b.name
  end)
  return list
end

---@param group ideas.Group
---@param all ideas.Group[]
---@param label_of fun(row: table): string
---@param labels string[]
---@return warrant.Comparison comparison For people's own group, or with none, only its entropy and shares.
function groups.against_people(group, all, label_of, labels)
  local sides = { {}, {} }
  local people = all[1] ~= group and all[1].source == annotations.human and all[1].rows or {}
  for side, rows in ipairs({ group.rows, people }) do
    for position, row in ipairs(rows) do
      sides[side][position] = { label = label_of(row), group = row.paper_id }
    end
  end
  return metrics.compare(sides[1], sides[2], { labels = labels })
end

---An axis's labels: the taxonomy's, then any others that rows have.
---@param rows ideas.Annotated[]
---@param axis ideas.Axis
---@return string[] labels, table<string, integer> strays The rows of each label that is not in the taxonomy.
function groups.labels(rows, axis)
  local others, strays = {}, {}
  for _, row in ipairs(rows) do
    local label = row.labels[axis.name]
    if not axis.definitions[label] then
      others[#others + 1], strays[label] = not strays[label] and label or nil, (strays[label] or 0) + 1
    end
  end
  table.sort(others)
  return table.move(others, 1, #others, #axis.keys + 1, { table.unpack(axis.keys) }), strays
end

---@param rows table[]
---@param value string|fun(row: table): any
---@return warrant.Estimate
function groups.mean(rows, value)
  return metrics.mean(value):over(rows, { group = "paper_id" })
end

---@class ideas.GroupFigures
---@field group ideas.Group
---@field axes table<string, warrant.Comparison>
---@field obeyed table<string, warrant.Estimate> By axis: of the ideas steered on it, those that got that label.
---@field diagnostics table<string, warrant.Estimate>
---@field grid table<string, table<string, integer>> By pattern, then by paradigm.

---@param group ideas.Group
---@param all ideas.Group[]
---@param labels table<string, string[]> By axis.
---@return ideas.GroupFigures
function groups.figures(group, all, labels)
  local figures = { group = group, axes = {}, obeyed = {}, diagnostics = {}, grid = {} }
  for _, axis in ipairs(axes) do
    figures.axes[axis.name] = groups.against_people(group, all, function(row)
      return row.labels[axis.name]
    end, labels[axis.name])
    figures.obeyed[axis.name] = groups.mean(group.rows, function(row)
      local asked = row.condition and row.condition[axis.steered_by]
      return asked and asked == row.labels[axis.name]
    end)
  end
  for _, diagnostic in ipairs(prompts.diagnostics) do
    figures.diagnostics[diagnostic.key] = groups.mean(group.rows, "diagnostics." .. diagnostic.key)
  end
  for _, row in ipairs(group.rows) do
    local pattern, paradigm = row.labels[axes[1].name], row.labels[axes[2].name]
    figures.grid[pattern] = figures.grid[pattern] or {}
    figures.grid[pattern][paradigm] = (figures.grid[pattern][paradigm] or 0) + 1
  end
  return figures
end

return groups
