-- Writes one paper of the input into the corpus.

local backups = require("ideas.study.backups")
local fs = require("warrant.fs")
local identity = require("ideas.corpus.ingest.identity")
local ids = require("ideas.corpus.ingest.ids")
local json = require("warrant.json")
local leaks = require("ideas.leaks")
local merge = require("ideas.corpus.ingest.merge")
local openalex = require("ideas.corpus.ingest.openalex")
local paper_files = require("ideas.corpus.paper_files")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
local records = require("warrant.records")
local run = require("warrant.run")

local import = {}

---@class ideas.ImportState
---@field flags table
---@field abstracts ideas.Abstracts
---@field works table<string, { identity: ideas.Identity, place: string }> The input's papers so far, by id.
---@field counts table<string, integer>

---@param record table
---@param counts table<string, integer>
---@return boolean had_any
local function remove_leaks(record, counts)
  local copies = {}
  for _, leak in ipairs(leaks.find(record)) do
    -- A mention stays in the corpus, and is masked whenever a model reads it.
    if not leak.is_mention then
      local name = leak.field and "own_texts_dropped" or "self_citations_dropped"
      copies[#copies + 1], counts[name] = leak, counts[name] + 1
    end
  end
  leaks.remove(record, copies)
  return #copies > 0
end

---The saved paper, with the input's changes.
---@param path string
---@param record table
---@param counts table<string, integer>
---@return table merged, boolean is_changed, boolean loses_content
local function updated(path, record, counts)
  local saved, problem = paper_files.read_json({ path = path })
  if json.type(saved) == "object" then
    saved.sources = json.type(saved.sources) == "null" and json.array() or saved.sources
  end
  problem = problem or papers.shape_problem(saved)
  if problem then
    error(("%s is left as it is, since it cannot be read: %s"):format(path, problem), 0)
  end
  local before = json.encode(saved)
  local conflicts = merge.apply(saved, record, merge.last_input(path), run.may_overwrite())
  if conflicts[1] then
    local form =
      "%s keeps your edits where the input has changed too; give --overwrite to take the input's values for: %s"
    run.warn(form:format(path, table.concat(conflicts, ", ")))
  end
  local had_leaks = remove_leaks(saved, counts)
  return saved, json.encode(saved) ~= before, had_leaks or run.may_overwrite()
end

---@param record table
---@param least integer
---@return string?
local function too_few(record, least)
  return #record.sources < least and ("it has %d usable sources, and needs %d"):format(#record.sources, least) or nil
end

---@param candidate ideas.InputPaper
---@param state ideas.ImportState
---@return string? skipped Why it was not written.
function import.write(candidate, state)
  local record, least, counts = assert(candidate.record), state.flags.min_sources, state.counts
  local work = assert(identity.of(record))
  record.paper_id = records.id(record.paper_id) or ids.for_paper(candidate, work, state)
  ids.assign_to_sources(record)
  local path = paper_files.path(state.flags.papers_dir, record.paper_id)
  local other = fs.exists(path) and ids.other_paper(path, record.paper_id, work)
  local earlier = state.works[record.paper_id] or other and state.works[records.id(other.paper_id)]
  if earlier then
    error(("the paper_id %s is already at %s"):format(record.paper_id, earlier.place), 0)
  elseif other and not run.may_overwrite() then
    error(ids.clash(candidate, state.flags.papers_dir), 0)
  end
  state.works[record.paper_id] = { identity = work, place = candidate.place }
  if not too_few(record, least) then
    if candidate.add_texts then
      candidate.add_texts(counts)
    end
    for _, each in ipairs({ record, table.unpack(record.sources) }) do
      each.abstract = papers.nonblank(each.abstract) or state.abstracts[openalex.doi(each.doi)] or ""
    end
    remove_leaks(record, counts)
  end
  local last_input, is_changed, loses_content = merge.fingerprints(record, work), true, other
  if fs.exists(path) and not (other or too_few(record, least)) then
    record, is_changed, loses_content = updated(path, record, counts)
  end
  if too_few(record, least) then
    return too_few(record, least)
  elseif is_changed then
    if loses_content then
      backups.paper(path)
    end
    paper_files.write(path, record)
  end
  merge.save_last_input(path, last_input)
  papers.count_sources(record, counts)
end

---Moves the invented sample papers out of the corpus, where they would count among real ones. `ingest` and `extract`
---write them there when they run in an empty folder.
---@param papers_dir string
---@param ingested table<string, any> By id.
function import.remove_sample(papers_dir, ingested)
  for _, paper_id in ipairs(paths.sample_ids) do
    if ingested[paper_id] then
      return
    end
  end
  for _, paper_id in ipairs(paths.sample_ids) do
    local path = paper_files.path(papers_dir, paper_id)
    if fs.exists(path) then
      backups.paper(path)
      fs.remove(path)
      run.warn(("%s is an invented sample paper, and was moved to %s"):format(path, paths.superseded))
    end
  end
end

return import
