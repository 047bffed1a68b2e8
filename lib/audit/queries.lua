---Questions as users give them: typed, or in a file.

local csv = require("warrant.csv")
local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local run = require("warrant.run")
local text = require("warrant.text")

local queries = {}

queries.most_characters = 20000

local FIELDS = { query = true, question = true, queries = true, questions = true, prompt = true }

---@param query string
---@return string? problem
function queries.complaint(query)
  if text.trim(query) == "" then
    return "the question is empty"
  elseif text.length(query) > queries.most_characters then
    return ("the question is longer than the limit of %d characters"):format(queries.most_characters)
  end
end

---@param name any
---@return boolean
local function names_the_question(name)
  return FIELDS[text.lower(text.trim(tostring(name)))] or false
end

---@alias audit.Found { query: any, place: string, id?: any }

---@param row any
---@param place string
---@return audit.Found
local function of_json(row, place)
  if json.type(row) ~= "object" then
    return { query = row, place = place }
  end
  local found = { place = place }
  for name, value in pairs(row) do
    if names_the_question(name) and found.query ~= nil then
      run.stop(place .. ": several fields could be the question; keep one, named 'query'")
    elseif names_the_question(name) then
      found.query = value
    elseif text.lower(text.trim(name)) == "id" then
      found.id = value
    end
  end
  return found
end

---The column under a header that names the question, whichever separator the file has.
---@param path string
---@return audit.Found[]
local function of_table(path)
  local whole_lines
  for _, separator in ipairs({ ";", "\t", "," }) do
    local found, header = {}, nil
    for number, cells in ipairs(csv.read(path, { separator = separator })) do
      local row = json.object()
      for column, cell in ipairs(cells) do
        row[header and header[column] or column] = text.trim(cell)
        header = header or names_the_question(cell) and cells or nil
      end
      local place = ("%s: row %d"):format(path, number)
      if header and header ~= cells and #header == 1 and separator == "," and #cells > 1 then
        run.stop(place .. " has more cells than the header; put a question that has a comma in quotes")
      elseif header and header ~= cells and text.trim(table.concat(cells)) ~= "" then
        table.insert(found, of_json(row, place))
      end
    end
    if header and #header > 1 then
      return found
    end
    whole_lines = header and found
  end
  return whole_lines or run.stop(path .. ": no column has the header 'query' or 'question'")
end

---@param path string
---@return audit.Found[]
local function of_file(path)
  local found, extension = {}, text.lower(path:match("%.(%w+)$") or "")
  if extension == "csv" or extension == "tsv" then
    return of_table(path)
  elseif extension == "jsonl" or extension == "ndjson" then
    for row, line in jsonl.rows(path) do
      table.insert(found, of_json(row, ("%s:%d"):format(path, line)))
    end
  elseif extension == "json" then
    local is_json, list = pcall(json.decode, fs.read(path))
    if not is_json or json.type(list) ~= "array" then
      run.stop(("%s must hold a JSON list of questions%s"):format(path, is_json and "" or ": " .. list))
    end
    for position, row in ipairs(list) do
      found[position] = of_json(row, ("%s: item %d"):format(path, position))
    end
  else
    local line = 0
    for content in (fs.read(path):gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
      line = line + 1
      found[#found + 1] = text.trim(content) ~= "" and { query = content, place = ("%s:%d"):format(path, line) } or nil
    end
  end
  return found
end

---By its extension, a file is JSONL, a JSON list, CSV, or else text with a question on each line.
---@param path string
---@return { id?: any, query: string }[]
function queries.read(path)
  local items = {}
  for position, found in ipairs(of_file(path)) do
    local problem = type(found.query) ~= "string" and "expected a question, as a string or in the field 'query'"
      or queries.complaint(found.query)
    if problem then
      run.stop(("%s: %s"):format(found.place, problem))
    end
    items[position] = { id = found.id ~= "" and found.id or nil, query = text.trim(found.query) }
  end
  return #items > 0 and items or run.stop(path .. " has no questions")
end

return queries
