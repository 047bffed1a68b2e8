-- A table of results that is both printed and written as CSV, with each estimate's confidence interval.

local figures = require("warrant.figures")
local fs = require("warrant.fs")
local json = require("warrant.json")
local records = require("warrant.records")
local text = require("warrant.text")

local sheet = {}

---@class ideas.Sheet
---@field name string Its file's name, without the extension.
---@field title? string Nil for one that is not printed.
---@field columns string[] A cell is text, a number or a `warrant.Estimate`.
---@field rows table[]

---The rows with each estimate as NAME, NAME_low and NAME_high, and null for what is missing.
---@param results ideas.Sheet
---@return table[] rows, string[] columns
function sheet.flat(results)
  local rows, columns = {}, {}
  for _, name in ipairs(results.columns) do
    local is_estimate = false
    for position, row in ipairs(results.rows) do
      local flat, cell = rows[position] or {}, row[name]
      if type(cell) == "table" then
        is_estimate, flat[name .. "_low"], flat[name .. "_high"] = true, cell.low or json.null, cell.high or json.null
        cell = cell.value
      end
      rows[position], flat[name] = flat, cell == nil and json.null or cell
    end
    table.move({ name, name .. "_low", name .. "_high" }, 1, is_estimate and 3 or 1, #columns + 1, columns)
  end
  return rows, columns
end

---@param cell any
---@return string
local function cell_text(cell)
  return type(cell) == "table" and figures.estimate(cell)
    or math.type(cell) == "float" and ("%.3f"):format(cell)
    or cell ~= nil and tostring(cell):gsub("%c", " ")
    or "-"
end

---The table as text, without its empty columns.
---@param results ideas.Sheet
---@return string
local function printed(results)
  local lines = {}
  for _, name in ipairs(results.columns) do
    local cells, has_any = { name }, false
    for position, row in ipairs(results.rows) do
      cells[position + 1] = cell_text(row[name])
      has_any = has_any or cells[position + 1] ~= "-"
    end
    for position, cell in ipairs(has_any and cells or {}) do
      lines[position] = lines[position] or {}
      table.insert(lines[position], cell)
    end
  end
  return results.title .. "\n" .. text.columns(lines)
end

---@param folder string
---@param name string
---@return string
function sheet.path(folder, name)
  return fs.join(folder, name .. ".csv")
end

---Writes the sheets, and gives the text of those with a title.
---@param sheets ideas.Sheet[]
---@param folder string
---@return string
function sheet.write_all(sheets, folder)
  local texts = {}
  for _, each in ipairs(sheets) do
    local rows, columns = sheet.flat(each)
    records.write(sheet.path(folder, each.name), rows, { columns = columns })
    texts[#texts + 1] = each.title and #each.rows > 0 and printed(each) or nil
  end
  return table.concat(texts, "\n")
end

return sheet
