---Turns a record from either input into a paper of the corpus.

local corpus = require("ideas.corpus")
local fs = require("warrant.fs")
local intake = require("intake")
local json = require("warrant.json")
local leaks = require("ideas.leaks")
local openalex = require("ideas.ingest.openalex")
local papers = require("ideas.papers")
local records = require("warrant.records")
local text = require("warrant.text")
local titles = require("ideas.titles")

local ingest = {}

---@class ideas.Candidate
---@field place string
---@field record? table
---@field add_texts? fun(tally: table<string, integer>) The slow part of reading it.
---@field problem? string Why it cannot be read.
---@field skipped? string Why it is of no use.

---@param path string Rows in the corpus's format, whose ids may be missing.
---@return fun(): ideas.Candidate?
function ingest.rows(path)
  local next_line = intake.lines(path, { "title" })
  return function()
    local line, record, problem = next_line()
    problem = line and (problem or papers.shape_fault(record))
    if line and not problem and intake.format(path) == "sheet" then
      record.year = intake.typed(record.year)
    end
    return line and { place = path .. ":" .. line, record = not problem and record or nil, problem = problem }
  end
end

---@param record table
---@param other table
---@return boolean
local function is_same_work(record, other)
  local year, other_year = math.tointeger(record.year), math.tointeger(other.year)
  return titles.read(record.title).key == titles.read(other.title).key and (year or other_year) == (other_year or year)
end

---A slug is cut short, as althist's are, so it may be another paper's. Then the year, or else a digest, is added.
---@param record table
---@param state ideas.Ingestion
---@return string
local function free_id(record, state)
  local slug, year = titles.slug(record.title, record.year), math.tointeger(record.year)
  for _, id in ipairs({ slug, year and ("%s-%d"):format(slug, year) }) do
    local path = corpus.path(state.flags.papers_dir, id)
    local holder = state.works[id] or fs.exists(path) and corpus.record({ path = path })
    if type(holder) ~= "table" or type(holder.title) ~= "string" or is_same_work(record, holder) then
      return id
    end
  end
  return ("%s-%s"):format(slug, text.digest(("%s %s"):format(titles.read(record.title).key, year)):sub(1, 6))
end

---A source that is listed twice counts once. Another with the same slug gets a number.
---@param record table
local function give_source_ids(record)
  local sources, by_id = {}, {}
  for _, source in ipairs(record.sources) do
    local given = records.id(source.source_id)
    local id, number = given or titles.slug(source.title, source.year), 1
    while not given and by_id[id] and titles.read(by_id[id].title).key ~= titles.read(source.title).key do
      number = number + 1
      id = ("%s-%d"):format(titles.slug(source.title, source.year), number)
    end
    if by_id[id] and titles.read(by_id[id].title).key ~= titles.read(source.title).key then
      error(("two sources have the source_id %s"):format(id), 0)
    end
    sources[#sources + 1], source.source_id = not by_id[id] and source or nil, id
    by_id[id] = by_id[id] or source
    ingest.fill_in(by_id[id], source)
  end
  record.sources = sources
end

---Gives a record whatever it lacks and the other has.
---@param record table
---@param other table
function ingest.fill_in(record, other)
  for name, value in pairs(other) do
    if record[name] == nil or record[name] == json.null or record[name] == "" then
      record[name] = value
    end
  end
end

---@param record table
---@param path string
local function keep_saved(record, path)
  local saved, fault = corpus.record({ path = path })
  if fault or json.type(saved) ~= "object" then
    error(("%s is left as it is, since it cannot be read: %s"):format(path, fault or "it is no object"), 0)
  end
  local by_id = {}
  for _, source in ipairs(json.type(saved.sources) == "array" and saved.sources or {}) do
    by_id[type(source) == "table" and records.id(source.source_id) or ""] = source
  end
  for _, source in ipairs(record.sources) do
    ingest.fill_in(source, by_id[source.source_id] or {})
  end
  record.idea = type(saved.idea) == "table" and saved.idea or record.idea
  ingest.fill_in(record, saved)
end

---@param record table
---@param tally table<string, integer>
local function remove_leaks(record, tally)
  local copies = {}
  for _, leak in ipairs(leaks.find(record)) do
    -- A mention stays in the corpus, and is masked whenever a model reads it.
    if not leak.is_mention then
      local name = leak.field and "own_texts_dropped" or "self_citations_dropped"
      copies[#copies + 1], tally[name] = leak, tally[name] + 1
    end
  end
  leaks.remove(record, copies)
end

---@class ideas.Ingestion
---@field flags table
---@field abstracts ideas.Abstracts
---@field works table<string, { title: string, year: any, place: string }> The papers so far, by id.
---@field tally table<string, integer>

---@param candidate ideas.Candidate
---@param state ideas.Ingestion
---@return string? skipped Why it was not written.
function ingest.write(candidate, state)
  local record, least, tally = assert(candidate.record), state.flags.min_sources, state.tally
  record.paper_id = records.id(record.paper_id) or free_id(record, state)
  give_source_ids(record)
  local path = corpus.path(state.flags.papers_dir, record.paper_id)
  if state.works[record.paper_id] then
    error(("the paper_id %s is already at %s"):format(record.paper_id, state.works[record.paper_id].place), 0)
  end
  state.works[record.paper_id] = { title = record.title, year = record.year, place = candidate.place }
  if #record.sources >= least then
    if candidate.add_texts then
      candidate.add_texts(tally)
    end
    if fs.exists(path) then
      keep_saved(record, path)
    end
    for _, each in ipairs({ record, table.unpack(record.sources) }) do
      each.abstract = papers.text(each.abstract) or state.abstracts[openalex.doi(each.doi)] or ""
    end
    remove_leaks(record, tally)
  end
  if #record.sources < least then
    return ("it has %d usable sources, and needs %d"):format(#record.sources, least)
  end
  corpus.write(path, record)
  papers.count_sources(record, tally)
end

return ingest
