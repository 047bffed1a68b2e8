-- Reads the papers that `ideas ingest` is given, from a file of rows or a source repository.

local fs = require("warrant.fs")
local ids = require("ideas.corpus.ingest.ids")
local intake = require("warrant.intake")
local openalex = require("ideas.corpus.ingest.openalex")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
local records = require("warrant.records")
local repository = require("ideas.corpus.ingest.repository")
local run = require("warrant.run")

local input = {}

---@class ideas.InputPaper
---@field place string
---@field record? table
---@field suffix? string Tells it from another entry of its input that has the same title and year.
---@field add_texts? fun(tally: table<string, integer>) The slow part of reading it.
---@field problem? string Why it cannot be read.
---@field skipped? string Why it is skipped.

---@param path string Rows in the corpus's format, whose ids may be missing.
---@return fun(): ideas.InputPaper?
function input.rows(path)
  local next_line = intake.lines(path, { "title" })
  return function()
    local line, record, problem = next_line()
    problem = line and (problem or papers.shape_problem(record))
    if line and not problem and records.format(path) == "sheet" then
      record.year = intake.typed(record.year)
    end
    return line and { place = path .. ":" .. line, record = not problem and record or nil, problem = problem }
  end
end

---@param flags table
---@return fun(): ideas.InputPaper?
function input.papers(flags)
  local read = flags.source_repo and repository(flags.source_repo, flags.cache_dir)
    or input.rows(flags.from or paths.sample_papers)
  local count = 0
  return function()
    count = count + 1
    return count <= (flags.limit or count) and read() or nil
  end
end

---@param flags table
---@return string[]
function input.dois_without_abstract(flags)
  local dois = {}
  for candidate in input.papers(flags) do
    local record = candidate.record
    for _, each in
      ipairs(record and #record.sources >= flags.min_sources and { record, table.unpack(record.sources) } or {})
    do
      dois[#dois + 1] = not papers.nonblank(each.abstract) and openalex.doi(each.doi) or nil
    end
  end
  return dois
end

---Stops before any work if a row's id belongs to another paper. A pipe can be read only once, so there the row fails
---later.
---@param flags table
function input.check_ids(flags)
  local is_file = flags.from and fs.exists(flags.from) and fs.size(flags.from) > 0
  if is_file and fs.is_dir(flags.papers_dir) and not run.may_overwrite() then
    for candidate in input.papers(flags) do
      local clash = ids.clash(candidate, flags.papers_dir)
      if clash then
        run.misuse(("%s: %s"):format(candidate.place, clash))
      end
    end
  end
end

return input
