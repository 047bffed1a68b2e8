-- SVG charts of a group's labels. The colours can be told apart in greyscale and with colour blindness.

local axes = require("ideas.axes")
local fs = require("warrant.fs")
local keys = require("ideas.study.keys")

local charts = {}

local COLOURS = { people = "#b0b0b0", group = "#0b5fa5" }
local CHARACTER_WIDTH = 7.2
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }

---@param x number
---@param y number
---@param content any
---@param attributes? string
---@return string
local function label(x, y, content, attributes)
  local escaped = tostring(content):gsub('[&<>"]', ENTITIES):gsub("%c", " "):gsub("\u{FFFE}", ""):gsub("\u{FFFF}", "")
  return ('<text x="%.1f" y="%.1f" %s>%s</text>'):format(x, y, attributes or "", escaped)
end

---@param x number
---@param y number
---@param width number
---@param height number
---@param fill string
---@param opacity? number
---@return string
local function box(x, y, width, height, fill, opacity)
  local form = '<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" fill-opacity="%.3f"/>'
  return form:format(x, y, width, height, fill, opacity or 1)
end

---@param width number
---@param height number
---@param parts string[]
---@return string
local function document(width, height, parts)
  local form =
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" width="%.0f" height="%.0f" %s>\n%s\n%s\n</svg>\n'
  local font = 'font-family="sans-serif" font-size="12"'
  return form:format(width, height, width, height, font, box(0, 0, width, height, "#fff"), table.concat(parts, "\n"))
end

---@param texts string[]
---@return number
local function widest(texts)
  local most = 0
  for _, content in ipairs(texts) do
    most = math.max(most, #content * CHARACTER_WIDTH)
  end
  return most
end

---@param group ideas.Group
---@return string
local function caption(group)
  return ("%s (%d ideas on %d papers)"):format(group.name, #group.rows, group.papers)
end

---@param series ideas.Group[]
---@return number share The end of the scale, in whole tenths.
local function scale_end(series)
  local most = 0.1
  for _, group in ipairs(series) do
    for _, axis in ipairs(axes) do
      for _, entry in ipairs(group.axes[axis.name].labels) do
        most = math.max(most, entry.share.high or 0, entry.share.value)
      end
    end
  end
  return math.ceil(most * 10 - 1e-9) / 10
end

---Bars of each label's share on both axes, with 95% intervals.
---@param series ideas.Group[] People's, if there are any, and then the group's.
---@param labels table<string, string[]> By axis.
---@return string
function charts.distributions(series, labels)
  local left, span, bar = 24 + math.max(widest(labels[axes[1].name]), widest(labels[axes[2].name])), 420, 11
  local parts, y, scale, captions = {}, 14, span / scale_end(series), {}
  local colours = #series > 1 and { COLOURS.people, COLOURS.group } or { COLOURS.group }
  for position, group in ipairs(series) do
    captions[position] = caption(group)
    table.insert(parts, box(12, y, bar, bar, colours[position]))
    table.insert(parts, label(30, y + 10, captions[position]))
    y = y + 18
  end
  for _, axis in ipairs(axes) do
    local top, height = y + 30, #labels[axis.name] * (#series * bar + 10)
    table.insert(parts, label(12, y + 20, axis.name, 'font-weight="bold"'))
    for tenth = 0, math.floor(span / scale * 10 + 0.5) do
      table.insert(parts, box(left + tenth / 10 * scale, top, 1, height, "#e3e3e3"))
      table.insert(
        parts,
        label(left + tenth / 10 * scale, top + height + 14, tenth * 10 .. "%", 'text-anchor="middle"')
      )
    end
    y = top + 5
    for place, name in ipairs(labels[axis.name]) do
      table.insert(parts, label(left - 8, y + #series * bar / 2 + 4, name, 'text-anchor="end"'))
      for position, group in ipairs(series) do
        local share = group.axes[axis.name].labels[place].share
        table.insert(parts, box(left, y, share.value * scale, bar, colours[position]))
        parts[#parts + 1] = share.low
          and box(left + share.low * scale, y + bar / 2 - 0.6, (share.high - share.low) * scale, 1.2, "#000")
        y = y + bar
      end
      y = y + 10
    end
    y = y + 18
  end
  table.insert(
    parts,
    label(12, y + 14, "Share of ideas by primary label. Lines are 95% intervals, resampling papers.", 'fill="#555"')
  )
  return document(math.max(left + span + 30, 42 + widest(captions)), y + 28, parts)
end

---How many ideas have each pair of labels. The shade is the share of a group's ideas, on one scale for all.
---@param series ideas.Group[]
---@param labels table<string, string[]>
---@return string
function charts.grids(series, labels)
  local patterns, paradigms, cell = labels[axes[1].name], labels[axes[2].name], 40
  local parts, x, top, most = {}, 24 + widest(patterns), 34, 0
  for _, group in ipairs(series) do
    for _, counts in pairs(group.grid) do
      for _, count in pairs(counts) do
        most = math.max(most, count / #group.rows)
      end
    end
  end
  for row, pattern in ipairs(patterns) do
    table.insert(parts, label(x - 8, top + (row - 0.4) * cell, pattern, 'text-anchor="end"'))
  end
  local bottom = top + #patterns * cell
  for _, group in ipairs(series) do
    table.insert(parts, label(x, top - 12, caption(group), 'font-weight="bold"'))
    for column, paradigm in ipairs(paradigms) do
      local middle = x + (column - 0.5) * cell
      local rotation = ('text-anchor="end" transform="rotate(-45 %.1f %.1f)"'):format(middle, bottom + 12)
      table.insert(parts, label(middle, bottom + 12, paradigm, rotation))
      for row, pattern in ipairs(patterns) do
        local count = (group.grid[pattern] or {})[paradigm] or 0
        local shade = count / #group.rows / most
        local text_style = ('text-anchor="middle" fill="%s"'):format(
          shade > 0.6 and "#fff" or count > 0 and "#000" or "#999"
        )
        table.insert(
          parts,
          box(middle - cell / 2, top + (row - 1) * cell, cell - 2, cell - 2, COLOURS.group, 0.04 + 0.96 * shade)
        )
        table.insert(parts, label(middle - 1, top + (row - 0.42) * cell, count, text_style))
      end
    end
    x = x + math.max(#paradigms * cell, widest({ caption(group) })) + 40
  end
  return document(x, bottom + 24 + 0.72 * widest(paradigms), parts)
end

---Two charts for each model's group, drawn beside the human group. With no model's rows, two for the human group.
---@param all ideas.Group[]
---@param folder string
---@return { path: string, draw: function, series: ideas.Group[] }[]
function charts.plan(all, folder)
  local has_people, drawn, files = all[1].source == keys.human and #all[1].rows > 0, {}, {}
  for _, group in ipairs(all) do
    drawn[#drawn + 1] = #group.rows > 0 and group.source ~= keys.human and group or nil
  end
  for _, group in ipairs(drawn[1] and drawn or { all[1] }) do
    local stem = fs.join(folder, fs.safe_name((group.name:gsub(" ", "--"))))
    local series = has_people and group ~= all[1] and { all[1], group } or { group }
    table.insert(files, { path = stem .. ".labels.svg", draw = charts.distributions, series = series })
    table.insert(files, { path = stem .. ".grid.svg", draw = charts.grids, series = series })
  end
  return files
end

return charts
