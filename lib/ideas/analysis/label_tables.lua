-- The tables of `ideas analyze`.

local axes = require("ideas.axes")
local groups = require("ideas.analysis.groups")
local keys = require("ideas.study.keys")
local prompts = require("ideas.prompts")
local representation = require("ideas.analysis.representation")
local steering = require("ideas.steering")

local label_tables = {}

local AGAINST_THE_HUMAN_IDEA = { excess_gt_similarity = true, contamination_penalty = true }

---The names of the sheets, so that their files can be checked before any work.
---@param with_representation boolean
---@return string[]
function label_tables.names(with_representation)
  local names = { "groups", "steering", "diagnostics", "distributions", "grid" }
  if with_representation then
    names[#names + 1], names[#names + 2] = "representation", "representation_by_idea"
  end
  return names
end

---@param name string
---@param title? string
---@param columns string[] Those after the group's.
---@return ideas.Sheet sheet, fun(group: ideas.Group, row: table) add
local function by_group(name, title, columns)
  local sheet = { name = name, title = title, columns = { "source", "condition", table.unpack(columns) }, rows = {} }
  return sheet,
    function(group, row)
      row.source, row.condition = group.source, group.condition
      table.insert(sheet.rows, row)
    end
end

---@param group ideas.Group
---@param mean warrant.Estimate
---@return integer
local function lost_from(group, mean)
  return #group.rows + #group.lost - mean.n
end

---@param all ideas.Group[]
---@return ideas.Sheet
function label_tables.distances(all)
  local sheet, add = by_group(
    "groups",
    "How each source's primary labels differ from the human ones, with 95% intervals.\n"
      .. "tvd is total variation distance, and jsd Jensen-Shannon divergence. Noise is what sampling alone gives.",
    { "axis", "n", "lost", "papers", "entropy", "tvd", "tvd_noise", "tvd_noise_95", "jsd", "jsd_noise", "jsd_noise_95" }
  )
  for _, axis in ipairs(axes) do
    for _, group in ipairs(all) do
      local compared = group.axes[axis.name]
      local noise = compared.noise or {}
      add(group, {
        axis = axis.name,
        n = #group.rows,
        lost = #group.lost,
        papers = group.papers,
        entropy = compared.entropy,
        tvd = compared.tvd,
        jsd = compared.jsd,
        tvd_noise = noise.tvd,
        tvd_noise_95 = noise.tvd_95,
        jsd_noise = noise.jsd,
        jsd_noise_95 = noise.jsd_95,
      })
    end
  end
  return sheet
end

---@param all ideas.Group[]
---@return ideas.Sheet
function label_tables.obedience(all)
  local title = "How often an idea got the label that it was steered toward. An episode with no label counts as a miss."
  local sheet, add = by_group("steering", title, { "axis", "n", "lost", "obeyed" })
  for _, group in ipairs(all) do
    for _, axis in ipairs(axes) do
      local row = groups.obedience(group, axis)
      if row.n > 0 then
        add(group, row)
      end
    end
  end
  return sheet
end

---@param all ideas.Group[]
---@return ideas.Sheet
function label_tables.diagnostics(all)
  local sheet, add =
    by_group("diagnostics", "The judge's mean ratings, from 0 to 3.", { "diagnostic", "n", "lost", "mean" })
  for _, diagnostic in ipairs(prompts.diagnostics) do
    for _, group in ipairs(all) do
      local mean = groups.mean(group.rows, "diagnostics." .. diagnostic.key)
      -- With few papers the interval is widened, which can carry it off the scale.
      mean.low, mean.high = mean.low and math.max(0.0, mean.low), mean.high and math.min(3.0, mean.high)
      add(group, { diagnostic = diagnostic.key, n = mean.n, lost = lost_from(group, mean), mean = mean })
    end
  end
  return sheet
end

---@param all ideas.Group[]
---@param labels table<string, string[]>
---@return ideas.Sheet distributions, ideas.Sheet grid
function label_tables.counts(all, labels)
  local distributions, add_label = by_group("distributions", nil, { "axis", "label", "count", "share" })
  local grid, add_cell = by_group("grid", nil, { axes[1].name, axes[2].name, "count" })
  for _, group in ipairs(all) do
    for _, axis in ipairs(axes) do
      for _, entry in ipairs(group.axes[axis.name].labels) do
        add_label(group, { axis = axis.name, label = entry.label, count = entry.count, share = entry.share })
      end
    end
    for _, pattern in ipairs(labels[axes[1].name]) do
      for _, paradigm in ipairs(labels[axes[2].name]) do
        local count = (group.grid[pattern] or {})[paradigm] or 0
        add_cell(group, { [axes[1].name] = pattern, [axes[2].name] = paradigm, count = count })
      end
    end
  end
  return distributions, grid
end

---@param all ideas.Group[]
---@param terms table<ideas.AuthoredIdea, warrant.Representation>
---@return ideas.Sheet means, ideas.Sheet each_idea
function label_tables.representation(all, terms)
  local title = "How similar ideas are to their cited works and to the human idea, by embeddings."
  local means, add = by_group("representation", title, { "term", "n", "lost", "mean" })
  local each = { name = "representation_by_idea", rows = {} }
  each.columns = { "paper_id", "source", "condition", table.unpack(representation.terms) }
  for _, term in ipairs(representation.terms) do
    for _, group in ipairs(all) do
      local mean = groups.mean(group.rows, function(row)
        return terms[row] and terms[row][term]
      end)
      local applies = not (group.source == keys.human and AGAINST_THE_HUMAN_IDEA[term])
      add(group, { term = term, n = mean.n, lost = applies and lost_from(group, mean) or 0, mean = mean })
    end
  end
  for _, group in ipairs(all) do
    for _, row in ipairs(group.rows) do
      local own =
        { paper_id = row.paper_id, source = row.source, condition = row.condition and steering.name(row.condition) }
      table.insert(each.rows, setmetatable(own, { __index = terms[row] }))
    end
  end
  return means, each
end

return label_tables
