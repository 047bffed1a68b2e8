---The folder of papers. A real one is too large to hold, so papers are read one at a time.

local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local leaks = require("ideas.leaks")
local papers = require("ideas.papers")
local places = require("ideas.places")
local run = require("warrant.run")

local corpus = {}

---Bytes of text that stay in memory for the episodes under way.
local MOST_KEPT = 48 << 20

-- By default the heap doubles between collections, and each paper that is read leaves megabytes behind.
collectgarbage("incremental", 130)

---@class ideas.Entry
---@field path string
---@field sample? string The JSON of a shipped paper, which has no file yet.
---@field leaks? ideas.Leak[] Once they are known.

---@param folder string
---@param paper_id string
---@return string
function corpus.path(folder, paper_id)
  return fs.join(folder, fs.safe_name(paper_id) .. ".json")
end

---A folder's papers, if there is one. Until the default folder exists, the shipped sample stands in for it.
---@param folder string
---@return ideas.Entry[]
function corpus.entries_if_any(folder)
  local entries = {}
  if places.is_sample(folder) then
    for record in jsonl.rows(places.sample_papers) do
      table.insert(entries, { path = corpus.path(folder, record.paper_id), sample = json.encode(record) })
    end
  end
  for _, path in ipairs(fs.is_dir(folder) and fs.list(folder) or {}) do
    entries[#entries + 1] = fs.name(path):lower():find("^[^.].*%.json$") and { path = path } or nil
  end
  return entries
end

---@param folder string
---@return ideas.Entry[]
function corpus.entries(folder)
  local entries = corpus.entries_if_any(folder)
  if #entries == 0 then
    run.stop(("%s has no papers; `warrant ideas ingest` makes them"):format(folder))
  end
  return entries
end

---The file as it is, with all its keys.
---@param entry ideas.Entry
---@return any record, string? fault
function corpus.record(entry)
  local is_read, content = true, entry.sample
  if not content then
    is_read, content = pcall(fs.read, entry.path)
  end
  if not is_read then
    return nil, content
  end
  local is_json, record = pcall(json.decode, content)
  return is_json and record or nil, not is_json and record or nil
end

---@param entry ideas.Entry
---@return ideas.Paper? paper, string[] errors, table? record
function corpus.read(entry)
  local record, fault = corpus.record(entry)
  if fault then
    return nil, { fault }
  end
  local paper, errors = papers.read(record)
  return paper, errors, record
end

---@param path string
---@param record table
function corpus.write(path, record)
  fs.write(path, json.encode(record, { pretty = true }) .. "\n")
end

---Copies a paper's file to where replaced work is kept.
---@param path string
function corpus.archive(path)
  local name = ("%s.%s.json"):format(fs.stem(path), fs.digest(path):sub(1, 8))
  fs.write(fs.join(places.superseded, "papers", name), fs.read(path))
end

---A paper whose sources have been cleared of it, whoever made the corpus.
---@param entry ideas.Entry
---@return ideas.Paper? paper, string[] errors
function corpus.guarded(entry)
  local paper, errors = corpus.read(entry)
  if paper then
    entry.leaks = entry.leaks or leaks.find(paper)
    leaks.remove(paper, entry.leaks)
  end
  return paper, errors
end

---@type { entry: ideas.Entry, sources: ideas.Source[], bytes: integer }[]
local recent = {}

---The guarded sources. Those used last are kept, so call this each time and hold on to nothing.
---@param entry ideas.Entry
---@return ideas.Source[]
function corpus.sources(entry)
  local kept
  for position = #recent, 1, -1 do
    kept = recent[position].entry == entry and table.remove(recent, position) or kept
  end
  if not kept then
    local paper, errors = corpus.guarded(entry)
    kept = { entry = entry, sources = paper and paper.sources or {}, bytes = 0 }
    if not paper then
      run.stop(("%s changed during the run: %s"):format(entry.path, errors[1]))
    end
    for _, source in ipairs(kept.sources) do
      kept.bytes = kept.bytes + 1000 + #source.abstract + #(source.full_text or "")
    end
  end
  table.insert(recent, 1, kept)
  local bytes = 0
  for position = 2, #recent do
    bytes = bytes + recent[position].bytes
    recent[position] = bytes <= MOST_KEPT and recent[position] or nil
  end
  return kept.sources
end

---@param entries ideas.Entry[]
---@param limit? integer
---@return ideas.Entry[]
function corpus.first(entries, limit)
  return table.move(entries, 1, math.min(limit or #entries, #entries), 1, {})
end

---The entries of the papers with these ids, in that order.
---@param entries ideas.Entry[]
---@param ids string[]
---@return ideas.Entry[]
function corpus.select(entries, ids)
  local by_name, by_id, chosen, seen = {}, nil, {}, {}
  for _, entry in ipairs(entries) do
    by_name[fs.stem(entry.path)] = entry
  end
  for _, id in ipairs(ids) do
    local entry = by_name[id] or by_name[fs.safe_name(id)]
    if not entry and not by_id then
      by_id = {}
      for _, other in ipairs(entries) do
        local paper = corpus.read(other)
        by_id[paper and paper.paper_id or ""] = other
      end
    end
    entry = entry
      or assert(by_id)[id]
      or run.misuse(("--papers: %s has no paper '%s'"):format(fs.parent(entries[1].path), id))
    chosen[#chosen + 1], seen[entry] = not seen[entry] and entry or nil, true
  end
  return chosen
end

return corpus
