local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local paper_files = require("ideas.corpus.paper_files")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
local run = require("warrant.run")
local text = require("warrant.text")
local validation = require("ideas.corpus.validation")

---Further warnings are only in the run's file.
local MOST_WARNINGS_SHOWN = 20

---@type warrant.Command
return {
  about = "Check the corpus for errors, and count how many cited works have text",
  flags = {
    papers_dir = paths.flags.papers_dir,
    limit = { type = "integer", min = 1, help = "check only this many papers" },
  },

  main = function(flags)
    local problems, counts = validation.check(paper_files.first(paper_files.list(flags.papers_dir), flags.limit))
    local warnings = 0
    for _, problem in ipairs(problems) do
      warnings = warnings + (problem.level == "warning" and 1 or 0)
      if problem.level == "error" or warnings <= MOST_WARNINGS_SHOWN then
        print((("%s: %s: %s"):format(problem.file, problem.level, problem.message):gsub("%c", " ")))
      end
    end
    local output = fs.join(run.dir(), "problems.jsonl")
    jsonl.write(output, problems)
    run.record({ output = output, metrics = counts })
    if counts.warnings > MOST_WARNINGS_SHOWN then
      print(("and %d more warnings in %s"):format(counts.warnings - MOST_WARNINGS_SHOWN, output))
    end
    if counts.errors > 0 then
      local lines = { { "papers", counts.papers } }
      for _, name in ipairs(papers.source_counts) do
        table.insert(lines, { name, counts[name] })
      end
      io.write(text.columns(lines))
      run.stop(("the corpus has errors: %d"):format(counts.errors))
    end
  end,
}
