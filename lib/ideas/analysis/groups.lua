-- Groups ideas by author, and optionally by condition, and compares each group with the human ideas.

local axes = require("ideas.axes")
local keys = require("ideas.study.keys")
local metrics = require("warrant.metrics")
local steering = require("ideas.steering")

local groups = {}

---@class ideas.Group
---@field name string
---@field source string
---@field condition? string
---@field rows table[]
---@field lost ideas.AuthoredIdea[] The ideas with no result, and the episodes and papers with no idea.
---@field papers integer
---@field axes table<string, warrant.Comparison> By axis. `groups.measure` fills this and `grid`.
---@field grid table<string, table<string, integer>> How many rows have each pattern, and then each paradigm.

---The human group comes first, and the others by name.
---@param rows { source: string, paper_id: string, condition?: ideas.Condition }[]
---@param split_conditions boolean
---@param lost ideas.AuthoredIdea[]
---@return ideas.Group[]
function groups.of(rows, split_conditions, lost)
  local by_name, list, seen = {}, {}, {}
  ---@param row ideas.AuthoredIdea
  ---@return ideas.Group
  local function group_of(row)
    local condition = split_conditions and row.condition and steering.name(row.condition) or nil
    local name = condition and ("%s %s"):format(row.source, condition) or row.source
    if not by_name[name] then
      by_name[name] = { name = name, source = row.source, condition = condition, rows = {}, lost = {}, papers = 0 }
      list[#list + 1], seen[name] = by_name[name], {}
    end
    return by_name[name]
  end
  for _, row in ipairs(rows) do
    local group = group_of(row)
    table.insert(group.rows, row)
    group.papers, seen[group.name][row.paper_id] = group.papers + (seen[group.name][row.paper_id] and 0 or 1), true
  end
  for _, row in ipairs(lost) do
    table.insert(group_of(row).lost, row)
  end
  table.sort(list, function(a, b)
    if (a.source == keys.human) ~= (b.source == keys.human) then
      return a.source == keys.human
    end
    return a.name < b.name
  end)
  return list
end

---@param estimate warrant.Estimate
---@param factor number
---@param least number
---@param most number
local function widen(estimate, factor, least, most)
  if estimate.low then
    estimate.low = math.max(least, estimate.value + factor * (estimate.low - estimate.value))
    estimate.high = math.min(most, estimate.value + factor * (estimate.high - estimate.value))
  end
end

---@param group ideas.Group
---@param all ideas.Group[]
---@param label_of fun(row: table): string
---@param labels string[]
---@return warrant.Comparison comparison Only entropy and shares, for the human group or if there is none.
function groups.compare_with_human(group, all, label_of, labels)
  local sides = { {}, {} }
  local people = all[1] ~= group and all[1].source == keys.human and all[1].rows or {}
  for side, rows in ipairs({ group.rows, people }) do
    for position, row in ipairs(rows) do
      sides[side][position] = { label = label_of(row), group = row.paper_id }
    end
  end
  local compared = metrics.compare(sides[1], sides[2], { labels = labels })
  for _, estimate in ipairs({ compared.tvd, compared.jsd, compared.entropy }) do
    widen(estimate, compared.widening, 0.0, 1.0)
  end
  for _, entry in ipairs(compared.labels) do
    widen(entry.share, compared.widening, 0.0, 1.0)
    widen(entry.enrichment, compared.widening, -math.huge, math.huge)
  end
  return compared
end

---An axis's labels: the taxonomy's, then any others that the rows have.
---@param rows ideas.Annotation[]
---@param axis ideas.Axis
---@return string[] labels, table<string, integer> strays The rows of each label that is not in the taxonomy.
function groups.labels(rows, axis)
  local others, unknown_labels = {}, {}
  for _, row in ipairs(rows) do
    local label = row.labels[axis.name]
    if not axis.definitions[label] then
      others[#others + 1], unknown_labels[label] =
        not unknown_labels[label] and label or nil, (unknown_labels[label] or 0) + 1
    end
  end
  table.sort(others)
  return table.move(others, 1, #others, #axis.keys + 1, { table.unpack(axis.keys) }), unknown_labels
end

---@param rows table[]
---@param value string|fun(row: table): number?
---@return warrant.Estimate
function groups.mean(rows, value)
  return metrics.mean(value, { better = "neither" }):over(rows, { group = "paper_id" })
end

---Of the episodes that were steered on an axis, the share whose idea got that label. One with no label is lost.
---@param group ideas.Group
---@param axis ideas.Axis
---@return { axis: string, n: integer, lost: integer, obeyed: warrant.Estimate }
function groups.obedience(group, axis)
  local steered, lost = {}, 0
  for _, rows in ipairs({ group.rows, group.lost }) do
    for _, row in ipairs(rows) do
      local asked = row.condition and row.condition[axis.steered_by]
      if asked and rows == group.lost then
        steered[#steered + 1], lost = { paper_id = row.paper_id, error = "it has no label" }, lost + 1
      elseif asked then
        steered[#steered + 1] = { paper_id = row.paper_id, obeyed = asked == row.labels[axis.name] }
      end
    end
  end
  local obeyed = metrics.mean("obeyed"):over(steered, { group = "paper_id" })
  return { axis = axis.name, n = #steered, lost = lost, obeyed = obeyed }
end

---Compares a group's labels with the human ones, and counts its pairs of labels.
---@param group ideas.Group
---@param all ideas.Group[]
---@param labels table<string, string[]> By axis.
function groups.measure(group, all, labels)
  group.axes, group.grid = {}, {}
  for _, axis in ipairs(axes) do
    ---@param row ideas.Annotation
    ---@return string
    local function label_of(row)
      return row.labels[axis.name]
    end
    local own = groups.labels(group.rows, axis)
    group.axes[axis.name] = groups.compare_with_human(group, all, label_of, labels[axis.name])
    -- Entropy is divided by its maximum, which an unknown label in another group must not raise.
    if #own < #labels[axis.name] then
      group.axes[axis.name].entropy = groups.compare_with_human(group, { group }, label_of, own).entropy
    end
  end
  for _, row in ipairs(group.rows) do
    local pattern, paradigm = row.labels[axes[1].name], row.labels[axes[2].name]
    group.grid[pattern] = group.grid[pattern] or {}
    group.grid[pattern][paradigm] = (group.grid[pattern][paradigm] or 0) + 1
  end
end

return groups
