local corpus = require("ideas.corpus")
local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local leaks = require("ideas.leaks")
local papers = require("ideas.papers")
local places = require("ideas.places")
local run = require("warrant.run")
local substance = require("ideas.substance")
local text = require("warrant.text")

---Further warnings are only in the run's file.
local MOST_WARNINGS_SHOWN = 20

---@param paper ideas.Paper
---@return string[]
local function warnings_of(paper)
  local warnings = {}
  for _, leak in ipairs(leaks.find(paper)) do
    local form = leak.is_mention and "the %s of source %s names the paper, which is masked for models"
      or leak.field and "the %s of source %s is nearly the paper's own, and is hidden from models"
      or "%ssource %s is the paper itself, and is hidden from models"
    table.insert(warnings, form:format(leak.field or "", paper.sources[leak.source].source_id))
  end
  local complaint = paper.idea and substance.complaint(paper.idea, true)
  warnings[#warnings + 1] = complaint and "its idea is a placeholder, and counts as none: " .. complaint
  for _, source in ipairs(paper.sources) do
    warnings[#warnings + 1] = not papers.has_text(source) and ("source %s has only a title"):format(source.source_id)
      or nil
  end
  return warnings
end

---@type warrant.Command
return {
  about = "Check the corpus, and count how much of its sources can be read",
  flags = {
    papers_dir = places.flags.papers_dir,
    limit = { type = "integer", min = 1, help = "only the first papers" },
  },

  main = function(flags)
    local tally, problems, paths = { papers = 0, papers_with_idea = 0, errors = 0, warnings = 0 }, {}, {}
    for _, name in ipairs(papers.source_counts) do
      tally[name] = 0
    end
    ---@param path string
    ---@param level "error"|"warning"
    ---@param messages string[]
    local function note(path, level, messages)
      for _, message in ipairs(messages) do
        table.insert(problems, { file = path, level = level, message = message })
        tally[level .. "s"] = tally[level .. "s"] + 1
        if level == "error" or tally.warnings <= MOST_WARNINGS_SHOWN then
          print((("%s: %s: %s"):format(path, level, message):gsub("%c", " ")))
        end
      end
    end
    for _, entry in ipairs(corpus.first(corpus.entries(flags.papers_dir), flags.limit)) do
      local paper, errors = corpus.read(entry)
      tally.papers = tally.papers + 1
      note(entry.path, "error", errors)
      if paper then
        note(entry.path, "error", { paths[paper.paper_id] and paths[paper.paper_id] .. " has the same paper_id" })
        note(entry.path, "warning", warnings_of(paper))
        local has_idea = paper.idea and not substance.complaint(paper.idea, true)
        paths[paper.paper_id], tally.papers_with_idea = entry.path, tally.papers_with_idea + (has_idea and 1 or 0)
        papers.count_sources(paper, tally)
      end
    end
    local output = fs.join(run.dir(), "problems.jsonl")
    jsonl.write(output, problems)
    run.record({ output = output, metrics = tally })
    if tally.warnings > MOST_WARNINGS_SHOWN then
      print(("and %d more warnings in %s"):format(tally.warnings - MOST_WARNINGS_SHOWN, output))
    end
    if tally.errors > 0 then
      local lines = { { "papers", tally.papers } }
      for _, name in ipairs(papers.source_counts) do
        table.insert(lines, { name, tally[name] })
      end
      io.write(text.columns(lines))
      run.stop(("the corpus has errors: %d"):format(tally.errors))
    end
  end,
}
