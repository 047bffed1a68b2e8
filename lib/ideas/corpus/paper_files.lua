-- Lists, reads and writes the files of the corpus. A real corpus is too large for memory, so papers are read one at a
-- time.

local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local leaks = require("ideas.leaks")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
local run = require("warrant.run")

local paper_files = {}

-- By default the heap doubles between collections, and each paper that is read leaves megabytes behind.
collectgarbage("incremental", 130)

---@class ideas.PaperFile
---@field path string
---@field sample? string The JSON of a shipped paper, which has no file yet.
---@field leaks? ideas.Leak[] Cached after the first search.

---@param folder string
---@param paper_id string
---@return string
function paper_files.path(folder, paper_id)
  return fs.join(folder, fs.safe_name(paper_id) .. ".json")
end

---Lists a folder's papers. Until the default folder exists, it lists the shipped sample.
---@param folder string
---@return ideas.PaperFile[]
function paper_files.list_or_empty(folder)
  local entries = {}
  if paths.is_sample(folder) then
    for record in jsonl.rows(paths.sample_papers) do
      table.insert(entries, { path = paper_files.path(folder, record.paper_id), sample = json.encode(record) })
    end
  end
  for _, path in ipairs(fs.is_dir(folder) and fs.list(folder) or {}) do
    entries[#entries + 1] = fs.name(path):lower():find("^[^.].*%.json$") and { path = path } or nil
  end
  return entries
end

---Like `list_or_empty`, but stops the run if there are no papers.
---@param folder string
---@return ideas.PaperFile[]
function paper_files.list(folder)
  local entries = paper_files.list_or_empty(folder)
  if #entries == 0 then
    run.stop(("%s has no papers; add some with `warrant ideas ingest`"):format(folder))
  end
  return entries
end

---The file's JSON, with all its keys.
---@param entry ideas.PaperFile
---@return any record, string? fault
function paper_files.read_json(entry)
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

---@param entry ideas.PaperFile
---@return ideas.Paper? paper, string[] errors, table? record
function paper_files.read(entry)
  local record, problem = paper_files.read_json(entry)
  if problem then
    return nil, { problem }
  end
  local paper, errors = papers.read(record)
  return paper, errors, record
end

---@param path string
---@param record table
function paper_files.write(path, record)
  fs.write(path, json.encode(record, { pretty = true }) .. "\n")
end

---Reads a paper, and removes every trace of it from its sources. The corpus may come from another tool, which did not.
---@param entry ideas.PaperFile
---@return ideas.Paper? paper, string[] errors
function paper_files.read_without_leaks(entry)
  local paper, errors = paper_files.read(entry)
  if paper then
    entry.leaks = entry.leaks or leaks.find(paper)
    leaks.remove(paper, entry.leaks)
  end
  return paper, errors
end

---@param entries ideas.PaperFile[]
---@param limit? integer
---@return ideas.PaperFile[]
function paper_files.first(entries, limit)
  return table.move(entries, 1, math.min(limit or #entries, #entries), 1, {})
end

---The entries of the papers with these ids, in that order.
---@param entries ideas.PaperFile[]
---@param ids string[]
---@return ideas.PaperFile[]
function paper_files.select(entries, ids)
  local by_name, by_id, chosen, seen = {}, nil, {}, {}
  for _, entry in ipairs(entries) do
    by_name[fs.stem(entry.path)] = entry
  end
  for _, id in ipairs(ids) do
    local entry = by_name[id] or by_name[fs.safe_name(id)]
    if not entry and not by_id then
      by_id = {}
      for _, other in ipairs(entries) do
        local paper = paper_files.read(other)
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

return paper_files
