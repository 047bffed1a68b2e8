-- Gives ids to the papers and sources that lack one, and finds ids that another paper already has.

local asking = require("ideas.asking")
local fs = require("warrant.fs")
local identity = require("ideas.corpus.ingest.identity")
local intake = require("warrant.intake")
local json = require("warrant.json")
local merge = require("ideas.corpus.ingest.merge")
local paper_files = require("ideas.corpus.paper_files")
local records = require("warrant.records")
local text = require("warrant.text")
local titles = require("ideas.titles")

local ids = {}

---@param path string An existing file of the corpus.
---@param id string
---@param work ideas.Identity
---@return table? other The paper in that file, if it is not `work`.
function ids.other_paper(path, id, work)
  local saved = paper_files.read_json({ path = path })
  local stored, ingested = identity.of(saved), merge.last_input(path).identity
  -- Where file names ignore case, the file may be that of another id.
  local is_same = not stored
    or (records.id(saved.paper_id) or id) == id
      and (identity.is_same(work, stored) or ingested ~= nil and identity.is_same(work, ingested))
  return not is_same and intake.fields(saved) or nil
end

---Makes an id from the title, shortened as the Python tool althist does. If another paper has that id, it adds the year
---or a digest.
---@param candidate ideas.InputPaper
---@param work ideas.Identity
---@param state ideas.ImportState
---@return string
function ids.for_paper(candidate, work, state)
  local record, folder, free = assert(candidate.record), state.flags.papers_dir, nil
  local slug, digest = titles.slug(record.title, record.year), text.digest(("%s %s"):format(work.title, work.year))
  local choices = { slug }
  for _, ending in ipairs({ candidate.suffix or work.year or false, digest:sub(1, 6), asking.fingerprint(work) }) do
    choices[#choices + 1] = ending and ("%s-%s"):format(slug, ending) or nil
  end
  if candidate.suffix and fs.exists(paper_files.path(folder, choices[2])) then
    choices[1], choices[2] = choices[2], choices[1]
  end
  for _, id in ipairs(choices) do
    local path, earlier = paper_files.path(folder, id), state.works[id]
    if earlier then
      if not candidate.suffix and identity.is_same(work, earlier.identity) then
        return id
      end
    elseif not fs.exists(path) then
      free = free or id
    elseif not ids.other_paper(path, id, work) then
      return id
    end
  end
  return free or choices[#choices]
end

---@param candidate ideas.InputPaper
---@param papers_dir string
---@return string? clash A message, if the row's own id belongs to another paper of the corpus.
function ids.clash(candidate, papers_dir)
  local id = candidate.record and records.id(candidate.record.paper_id)
  if not id then
    return nil
  end
  local path = paper_files.path(papers_dir, id)
  local other = fs.exists(path) and ids.other_paper(path, id, assert(identity.of(candidate.record)))
  local form = "%s holds another paper, %s; give this one another paper_id, or --overwrite replaces that one"
  return other and form:format(path, json.encode(other.title)) or nil
end

---Copies into `record` the fields that it lacks and `other` has.
---@param record table
---@param other table
local function fill_in(record, other)
  for name, value in pairs(other) do
    if record[name] == nil or record[name] == json.null or record[name] == "" then
      record[name] = value
    end
  end
end

---Merges a source that is listed twice. A different source whose title gives the same id gets a number.
---@param record table
function ids.assign_to_sources(record)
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

return ids
