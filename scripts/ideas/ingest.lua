local corpus = require("ideas.corpus")
local fs = require("warrant.fs")
local ingest = require("ideas.ingest")
local jsonl = require("warrant.jsonl")
local ledger = require("ideas.ledger")
local openalex = require("ideas.ingest.openalex")
local papers = require("ideas.papers")
local places = require("ideas.places")
local repository = require("ideas.ingest.repository")
local run = require("warrant.run")
local task = require("warrant.task")

local COUNTS = {
  "papers_read",
  "papers_written",
  "papers_skipped",
  "papers_failed",
  "self_citations_dropped",
  "own_texts_dropped",
  "unreadable_pdfs",
  table.unpack(papers.source_counts),
}

---@param flags table
---@return fun(): ideas.Candidate?
local function candidates(flags)
  local read = flags.source_repo and repository(flags.source_repo, flags.cache_dir)
    or ingest.rows(flags.from or places.sample_papers)
  local count = 0
  return function()
    count = count + 1
    return count <= (flags.limit or count) and read() or nil
  end
end

---@param flags table
---@return string[]
local function wanted_dois(flags)
  local dois = {}
  for candidate in candidates(flags) do
    local record = candidate.record
    for _, each in
      ipairs(record and #record.sources >= flags.min_sources and { record, table.unpack(record.sources) } or {})
    do
      dois[#dois + 1] = not papers.text(each.abstract) and openalex.doi(each.doi) or nil
    end
  end
  return dois
end

---Stops before any work if a row's own id is another paper's. A pipe can be read once, so there the row fails.
---@param flags table
local function check_ids(flags)
  local is_file = flags.from and fs.exists(flags.from) and fs.size(flags.from) > 0
  if is_file and fs.is_dir(flags.papers_dir) and not run.may_overwrite() then
    for candidate in candidates(flags) do
      local clash = ingest.clash(candidate, flags.papers_dir)
      if clash then
        run.misuse(("%s: %s"):format(candidate.place, clash))
      end
    end
  end
end

---`ingest` and `extract` in an empty folder write the invented sample there, where it would count among real papers.
---@param papers_dir string
---@param ingested table<string, any> By id.
local function remove_sample(papers_dir, ingested)
  for _, paper_id in ipairs(places.sample_ids) do
    if ingested[paper_id] then
      return
    end
  end
  for _, paper_id in ipairs(places.sample_ids) do
    local path = corpus.path(papers_dir, paper_id)
    if fs.exists(path) then
      corpus.archive(path)
      fs.remove(path)
      run.warn(("%s is an invented paper of the sample, and is moved to %s"):format(path, places.superseded))
    end
  end
end

---@type warrant.Command
return {
  about = "Make the corpus from a source repository or a file of rows, with each paper kept out of its sources",
  flags = {
    source_repo = { help = "a folder with paper_sources.json, paper_text/ and PDFs" },
    from = { help = "a JSONL, JSON or CSV file with a paper in each row [default: the sample]" },
    papers_dir = places.flags.papers_dir,
    cache_dir = { default = "data/cache", help = "for PDFs' texts and abstracts" },
    min_sources = { default = 4, type = "integer", min = 1, help = "that a paper needs, without those that leak it" },
    fetch_abstracts = { default = false, help = "ask OpenAlex for the abstracts that are missing" },
    openalex_url = { default = os.getenv("OPENALEX_BASE_URL") or "https://api.openalex.org" },
    limit = { type = "integer", min = 1, help = "only the first papers of the input" },
  },

  main = function(flags)
    if flags.source_repo and flags.from then
      run.misuse("give --source-repo or --from, not both")
    elseif not (flags.source_repo or flags.from or places.is_sample(flags.papers_dir)) then
      run.misuse("give --source-repo DIR or --from FILE; the sample goes only into a workspace with no corpus")
    end
    local _ <close> = ledger.lock(flags.papers_dir)
    check_ids(flags)
    local state = { flags = flags, abstracts = openalex.cached(flags.cache_dir), works = {}, tally = {} }
    local tally, rows, options = state.tally, {}, { url = flags.openalex_url, cache_dir = flags.cache_dir }
    for _, name in ipairs(COUNTS) do
      tally[name] = 0
    end
    local unfetched = flags.fetch_abstracts and openalex.fetch(state.abstracts, wanted_dois(flags), options)
    for candidate in candidates(flags) do
      local problem, skipped = candidate.problem, candidate.skipped
      if candidate.record then
        problem, skipped = task.attempt(function()
          return ingest.write(candidate, state)
        end)
      end
      local count = problem and "papers_failed" or skipped and "papers_skipped" or "papers_written"
      tally.papers_read, tally[count] = tally.papers_read + 1, tally[count] + 1
      local paper_id = candidate.record and candidate.record.paper_id
      table.insert(rows, { place = candidate.place, paper_id = paper_id, skipped = skipped, error = problem })
      if problem then
        run.warn(("%s: %s"):format(candidate.place, problem))
      end
    end
    local output = fs.join(run.dir(), "papers.jsonl")
    jsonl.write(output, rows)
    run.record({ metrics = tally, output = output, papers_dir = flags.papers_dir })
    run.log(("%d papers are written to %s"):format(tally.papers_written, flags.papers_dir))
    if tally.papers_written > 0 then
      remove_sample(flags.papers_dir, state.works)
    end
    if tally.papers_skipped > 0 then
      run.log(
        ("%d have no title or fewer than %d sources; %s says which"):format(
          tally.papers_skipped,
          flags.min_sources,
          output
        )
      )
    end
    if tally.papers_failed > 0 or unfetched or tally.papers_written == 0 then
      run.stop(
        unfetched
          or tally.papers_failed > 0 and ("%d papers failed"):format(tally.papers_failed)
          or "no paper was written"
      )
    end
  end,
}
