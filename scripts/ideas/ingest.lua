local fs = require("warrant.fs")
local import = require("ideas.corpus.ingest.import")
local input = require("ideas.corpus.ingest.input")
local jsonl = require("warrant.jsonl")
local openalex = require("ideas.corpus.ingest.openalex")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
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

---@type warrant.Command
return {
  about = "Import papers and the works that they cite (their sources) into the corpus",
  flags = {
    source_repo = { help = "Import from a folder that has paper_sources.json, paper_text/ and PDFs" },
    from = { help = "Import from a JSONL, JSON or CSV file with one paper in each row [default: the sample]" },
    papers_dir = paths.flags.papers_dir,
    cache_dir = { default = "data/cache", help = "The folder that caches fetched abstracts and the text of PDFs" },
    min_sources = {
      default = 4,
      type = "integer",
      min = 1,
      help = "Skip papers with fewer sources than this, not counting copies of the paper itself",
    },
    fetch_abstracts = {
      default = false,
      help = "Fetch missing abstracts by DOI from OpenAlex, an open index of papers",
    },
    openalex_url = {
      default = os.getenv("OPENALEX_BASE_URL") or "https://api.openalex.org",
      help = "The address of the OpenAlex API",
    },
    limit = { type = "integer", min = 1, help = "Import only this many papers" },
  },

  main = function(flags)
    if flags.source_repo and flags.from then
      run.misuse("give --source-repo or --from, not both")
    elseif not (flags.source_repo or flags.from or paths.is_sample(flags.papers_dir)) then
      run.misuse("give --source-repo DIR or --from FILE; the sample is imported only if there is no corpus yet")
    end
    local _ <close> = paths.lock(flags.papers_dir)
    input.check_ids(flags)
    local state = { flags = flags, abstracts = openalex.cached(flags.cache_dir), works = {}, counts = {} }
    local counts, rows, options = state.counts, {}, { url = flags.openalex_url, cache_dir = flags.cache_dir }
    for _, name in ipairs(COUNTS) do
      counts[name] = 0
    end
    local unfetched = flags.fetch_abstracts
      and openalex.fetch(state.abstracts, input.dois_without_abstract(flags), options)
    for candidate in input.papers(flags) do
      local problem, skipped = candidate.problem, candidate.skipped
      if candidate.record then
        problem, skipped = task.attempt(function()
          return import.write(candidate, state)
        end)
      end
      local count = problem and "papers_failed" or skipped and "papers_skipped" or "papers_written"
      counts.papers_read, counts[count] = counts.papers_read + 1, counts[count] + 1
      local paper_id = candidate.record and candidate.record.paper_id
      table.insert(rows, { place = candidate.place, paper_id = paper_id, skipped = skipped, error = problem })
      if problem then
        run.warn(("%s: %s"):format(candidate.place, problem))
      end
    end
    local output = fs.join(run.dir(), "papers.jsonl")
    jsonl.write(output, rows)
    run.record({ metrics = counts, output = output, papers_dir = flags.papers_dir })
    run.log(("%d papers were written to %s"):format(counts.papers_written, flags.papers_dir))
    if counts.papers_written > 0 then
      import.remove_sample(flags.papers_dir, state.works)
    end
    if counts.papers_skipped > 0 then
      run.log(
        ("%d papers were skipped for having no title or fewer than %d sources; %s lists them"):format(
          counts.papers_skipped,
          flags.min_sources,
          output
        )
      )
    end
    if counts.papers_failed > 0 or unfetched or counts.papers_written == 0 then
      run.stop(
        unfetched
          or counts.papers_failed > 0 and ("%d papers failed"):format(counts.papers_failed)
          or "no paper was written"
      )
    end
  end,
}
