---Turns a record from either input into a paper of the corpus.

local asking = require("ideas.asking")
local corpus = require("ideas.corpus")
local fs = require("warrant.fs")
local identity = require("ideas.ingest.identity")
local intake = require("warrant.intake")
local json = require("warrant.json")
local leaks = require("ideas.leaks")
local openalex = require("ideas.ingest.openalex")
local papers = require("ideas.papers")
local records = require("warrant.records")
local run = require("warrant.run")
local text = require("warrant.text")
local titles = require("ideas.titles")
local updates = require("ideas.ingest.updates")

local ingest = {}

---@class ideas.Candidate
---@field place string
---@field record? table
---@field suffix? string Tells it from another entry of its input that has the same title and year.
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

---@class ideas.Ingestion
---@field flags table
---@field abstracts ideas.Abstracts
---@field works table<string, { identity: ideas.Identity, place: string }> The input's papers so far, by id.
---@field tally table<string, integer>

---@param path string Of a file that exists.
---@param id string
---@param work ideas.Identity
---@return table? other The paper that it holds, if that is another.
local function other_paper(path, id, work)
  local saved = corpus.record({ path = path })
  local held, ingested = identity.of(saved), updates.recall(path).identity
  -- Where file names ignore case, the file may be that of another id.
  local is_same = not held
    or (records.id(saved.paper_id) or id) == id
      and (identity.is_same(work, held) or ingested ~= nil and identity.is_same(work, ingested))
  return not is_same and intake.fields(saved) or nil
end

---A slug is cut short, as althist's are, so it may be another paper's. Then the year, or else a digest, is added.
---@param candidate ideas.Candidate
---@param work ideas.Identity
---@param state ideas.Ingestion
---@return string
local function free_id(candidate, work, state)
  local record, folder, free = assert(candidate.record), state.flags.papers_dir, nil
  local slug, digest = titles.slug(record.title, record.year), text.digest(("%s %s"):format(work.title, work.year))
  local ids = { slug }
  for _, ending in ipairs({ candidate.suffix or work.year or false, digest:sub(1, 6), asking.fingerprint(work) }) do
    ids[#ids + 1] = ending and ("%s-%s"):format(slug, ending) or nil
  end
  if candidate.suffix and fs.exists(corpus.path(folder, ids[2])) then
    ids[1], ids[2] = ids[2], ids[1]
  end
  for _, id in ipairs(ids) do
    local path, earlier = corpus.path(folder, id), state.works[id]
    if earlier then
      if not candidate.suffix and identity.is_same(work, earlier.identity) then
        return id
      end
    elseif not fs.exists(path) then
      free = free or id
    elseif not other_paper(path, id, work) then
      return id
    end
  end
  return free or ids[#ids]
end

---@param candidate ideas.Candidate
---@param papers_dir string
---@return string? clash If its own id is that of another paper of the corpus.
function ingest.clash(candidate, papers_dir)
  local id = candidate.record and records.id(candidate.record.paper_id)
  if not id then
    return nil
  end
  local path = corpus.path(papers_dir, id)
  local other = fs.exists(path) and other_paper(path, id, assert(identity.of(candidate.record)))
  local form = "%s holds another paper, %s; give this one another paper_id, or --overwrite replaces that one"
  return other and form:format(path, json.encode(other.title)) or nil
end

---Gives a record whatever it lacks and the other has.
---@param record table
---@param other table
local function fill_in(record, other)
  for name, value in pairs(other) do
    if record[name] == nil or record[name] == json.null or record[name] == "" then
      record[name] = value
    end
  end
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
    fill_in(by_id[id], source)
  end
  record.sources = sources
end

---@param record table
---@param tally table<string, integer>
---@return boolean had_any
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
  return #copies > 0
end

---The saved paper, with the input's changes.
---@param path string
---@param record table
---@param tally table<string, integer>
---@return table merged, boolean is_changed, boolean loses_content
local function updated(path, record, tally)
  local saved, fault = corpus.record({ path = path })
  if json.type(saved) == "object" then
    saved.sources = json.type(saved.sources) == "null" and json.array() or saved.sources
  end
  fault = fault or papers.shape_fault(saved)
  if fault then
    error(("%s is left as it is, since it cannot be read: %s"):format(path, fault), 0)
  end
  local before = json.encode(saved)
  local conflicts = updates.merge(saved, record, updates.recall(path), run.may_overwrite())
  if conflicts[1] then
    local form = "%s keeps what differs from the input, which --overwrite would take: %s"
    run.warn(form:format(path, table.concat(conflicts, ", ")))
  end
  local had_leaks = remove_leaks(saved, tally)
  return saved, json.encode(saved) ~= before, had_leaks or run.may_overwrite()
end

---@param record table
---@param least integer
---@return string?
local function too_few(record, least)
  return #record.sources < least and ("it has %d usable sources, and needs %d"):format(#record.sources, least) or nil
end

---@param candidate ideas.Candidate
---@param state ideas.Ingestion
---@return string? skipped Why it was not written.
function ingest.write(candidate, state)
  local record, least, tally = assert(candidate.record), state.flags.min_sources, state.tally
  local work = assert(identity.of(record))
  record.paper_id = records.id(record.paper_id) or free_id(candidate, work, state)
  give_source_ids(record)
  local path = corpus.path(state.flags.papers_dir, record.paper_id)
  local other = fs.exists(path) and other_paper(path, record.paper_id, work)
  local earlier = state.works[record.paper_id] or other and state.works[records.id(other.paper_id)]
  if earlier then
    error(("the paper_id %s is already at %s"):format(record.paper_id, earlier.place), 0)
  elseif other and not run.may_overwrite() then
    error(ingest.clash(candidate, state.flags.papers_dir), 0)
  end
  state.works[record.paper_id] = { identity = work, place = candidate.place }
  if not too_few(record, least) then
    if candidate.add_texts then
      candidate.add_texts(tally)
    end
    for _, each in ipairs({ record, table.unpack(record.sources) }) do
      each.abstract = papers.text(each.abstract) or state.abstracts[openalex.doi(each.doi)] or ""
    end
    remove_leaks(record, tally)
  end
  local receipt, is_changed, loses_content = updates.receipt(record, work), true, other
  if fs.exists(path) and not (other or too_few(record, least)) then
    record, is_changed, loses_content = updated(path, record, tally)
  end
  if too_few(record, least) then
    return too_few(record, least)
  elseif is_changed then
    if loses_content then
      corpus.archive(path)
    end
    corpus.write(path, record)
  end
  updates.remember(path, receipt)
  papers.count_sources(record, tally)
end

return ingest
