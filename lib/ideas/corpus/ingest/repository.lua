-- Reads a source repository: a folder with `paper_sources.json`, the papers' texts, and their sources' PDFs.

local fs = require("warrant.fs")
local json = require("warrant.json")
local papers = require("ideas.corpus.papers")
local pdfs = require("ideas.corpus.ingest.pdfs")
local run = require("warrant.run")
local task = require("warrant.task")
local titles = require("ideas.titles")

local PDFS_AT_ONCE = 4

---@param value any
---@return any
local function unless_null(value)
  return value ~= json.null and value or nil
end

---@param references any
---@return table[]
local function sources_of(references)
  local sources = {}
  for _, reference in ipairs(json.type(references) == "array" and references or {}) do
    if type(reference) == "table" and papers.nonblank(reference.title) then
      local is_sure = tostring(reference.doi_status):lower():match("^%s*ok%s*$")
      table.insert(sources, {
        title = reference.title,
        year = unless_null(reference.year),
        doi = is_sure and papers.nonblank(reference.doi),
      })
    end
  end
  return sources
end

---@param record table
---@param pdf_index ideas.PdfIndex
---@param cache_dir string
---@param counts table<string, integer>
local function attach_pdfs(record, pdf_index, cache_dir, counts)
  local own = titles.read(record.title)
  task.map(record.sources, function(source)
    local pdf = pdfs.find(pdf_index, source.title)
    if pdf and not titles.match(pdf, own) then
      local problem, content = task.attempt(function()
        return pdfs.text(pdf.path, cache_dir)
      end)
      source.full_text = papers.nonblank(content)
      if not source.full_text then
        counts.unreadable_pdfs = counts.unreadable_pdfs + 1
        run.warn(problem or pdf.path .. " has no text; it may be a scan")
      end
    end
  end, { concurrency = PDFS_AT_ONCE })
end

---@param folder string
---@param cache_dir string
---@return fun(): ideas.InputPaper?
return function(folder, cache_dir)
  local path, keys = fs.join(folder, "paper_sources.json"), {}
  local content = fs.read(path)
  local is_json, index = pcall(json.decode, content)
  if not is_json or json.type(index) ~= "object" then
    run.stop(("%s: %s"):format(path, is_json and "expected an object keyed by md5" or index))
  end
  for key in pairs(index) do
    table.insert(keys, key)
  end
  table.sort(keys)
  local pdf_index, position = nil, 0
  return function()
    position = position + 1
    local key = keys[position]
    if not key then
      return nil
    end
    local entry, place = index[key], ("%s, entry %s"):format(path, key)
    if json.type(entry) ~= "object" then
      return { place = place, problem = "expected an object" }
    elseif not papers.nonblank(entry.true_title) then
      return { place = place, skipped = "it has no true_title" }
    end
    local record = {
      title = entry.true_title,
      authors = unless_null(entry.true_authors),
      year = unless_null(entry.year),
      sources = sources_of(entry.sources),
    }
    ---@param counts table<string, integer>
    local function add_texts(counts)
      local own = fs.join(folder, "paper_text", (fs.stem(papers.nonblank(entry.rep_filename) or "") or "") .. ".txt")
      record.full_text = fs.exists(own) and papers.nonblank(pdfs.decoded(fs.read(own, { lossy = true }))) or nil
      pdf_index = pdf_index or pdfs.index({ fs.join(folder, "all_papers_1"), fs.join(folder, "papers") })
      attach_pdfs(record, pdf_index, cache_dir, counts)
    end
    return { place = place, record = record, suffix = key:sub(1, 6), add_texts = add_texts }
  end
end
