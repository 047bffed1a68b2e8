-- Checks a paper's JSON, and converts it to the form that the pipeline uses.

local json = require("warrant.json")
local placeholders = require("ideas.placeholders")
local records = require("warrant.records")
local substance = require("ideas.substance")

local papers = {}

---@class ideas.Source
---@field source_id string
---@field title string
---@field year? integer|string
---@field abstract string Empty if it has none.
---@field full_text? string

---@class ideas.Paper
---@field paper_id string
---@field title string
---@field abstract string
---@field full_text? string
---@field idea? ideas.Idea
---@field sources ideas.Source[]

local KNOWN = { "paper_id", "source_id", "title", "authors", "year", "abstract", "full_text", "idea", "sources", "doi" }
local IS_KNOWN = {}
for _, name in ipairs(KNOWN) do
  IS_KNOWN[name] = true
end

---Normalises the known keys in place, so that "Title" becomes "title". Other keys are left as they are.
---@param record table
local function normalize_keys(record)
  local renamed = {}
  for name in pairs(record) do
    local plain = records.field_name(name)
    renamed[name] = plain ~= name and IS_KNOWN[plain] and record[plain] == nil and plain or nil
  end
  for name, plain in pairs(renamed) do
    record[plain], record[name] = record[name], nil
  end
end

---The value, if it is a string with more than white space.
---@param value any
---@return string?
function papers.nonblank(value)
  return type(value) == "string" and value:find("%S") and value or nil
end

---@param record any A paper or a source.
---@param name string
---@return string? problem
local function record_problem(record, name)
  if json.type(record) ~= "object" then
    return name .. " must be a JSON object"
  end
  normalize_keys(record)
  if not papers.nonblank(record.title) then
    return name .. " has no title"
  end
  for _, field in ipairs({ "abstract", "full_text" }) do
    if json.type(record[field]) ~= "string" and json.type(record[field]) ~= "null" then
      return ("the %s of %s must be a string"):format(field, name)
    end
  end
end

---Why a record cannot be read as a paper, or nil. Its ids are not checked.
---@param record any
---@return string? problem
function papers.shape_problem(record)
  local problem = record_problem(record, "the paper")
  if problem then
    return problem
  elseif json.type(record.sources) ~= "array" then
    return json.type(record.sources) == "null" and "the paper has no sources" or "its sources must be a list"
  elseif json.type(record.idea) ~= "null" and not substance.read(record.idea) then
    return "its idea must have a motivation and a method"
  end
  for position, source in ipairs(record.sources) do
    problem = problem or record_problem(source, "source " .. position)
  end
  return problem
end

---@param source ideas.Source|table
---@return boolean
function papers.has_text(source)
  return (papers.nonblank(source.abstract) or papers.nonblank(source.full_text)) ~= nil
end

papers.source_counts = { "sources", "sources_with_full_text", "sources_with_abstract", "sources_with_only_a_title" }

---@param paper ideas.Paper|table
---@param counts table<string, integer> Has each of `papers.source_counts`, and is added to.
function papers.count_sources(paper, counts)
  for _, source in ipairs(paper.sources) do
    local holds =
      { true, papers.nonblank(source.full_text), papers.nonblank(source.abstract), not papers.has_text(source) }
    for position, name in ipairs(papers.source_counts) do
      counts[name] = counts[name] + (holds[position] and 1 or 0)
    end
  end
end

---@param record any
---@return ideas.Paper? paper Nil if it cannot be read.
---@return string[] errors
function papers.read(record)
  local problem = papers.shape_problem(record) or not records.id(record.paper_id) and "the paper has no paper_id"
  if problem then
    return nil, { problem }
  end
  local sources, errors, seen, has_text = {}, {}, {}, false
  for position, source in ipairs(record.sources) do
    local id = records.id(source.source_id)
    errors[#errors + 1] = not id and ("source %d has no source_id"):format(position)
      or seen[id] and ("sources %d and %d have the same source_id, %s"):format(seen[id], position, id)
      or nil
    seen[id or ""], has_text = position, has_text or papers.has_text(source)
    sources[position] = {
      source_id = id or "",
      title = source.title,
      year = math.tointeger(source.year) or papers.nonblank(source.year),
      abstract = papers.nonblank(source.abstract) or "",
      full_text = papers.nonblank(source.full_text),
    }
  end
  errors[#errors + 1] = #sources == 0 and "the paper has no sources" or not has_text and "no source has any text" or nil
  local paper = {
    paper_id = records.id(record.paper_id),
    title = record.title,
    abstract = papers.nonblank(record.abstract) or "",
    full_text = papers.nonblank(record.full_text),
    idea = substance.read(record.idea),
    sources = sources,
  }
  return paper, errors
end

---Why a paper's own idea is a placeholder, or nil. Unlike a model's idea it may be short, since a person may have
---written it in one line.
---@param idea table
---@return string?
function papers.idea_problem(idea)
  return placeholders.problem(idea, substance.fields, {
    min_characters = substance.fewest_characters,
    may_be_short = true,
    min_distinct_words = 4,
    min_distinct_trigrams = 0.5,
    patterns = {},
  })
end

return papers
