local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local leaks = require("ideas.leaks")
local paper_files = require("ideas.corpus.paper_files")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
local run = require("warrant.run")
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
  local complaint = paper.idea and papers.idea_problem(paper.idea)
  warnings[#warnings + 1] = complaint and "its idea is a placeholder, and counts as none: " .. complaint
  for _, source in ipairs(paper.sources) do
    warnings[#warnings + 1] = not papers.has_text(source) and ("source %s has only a title"):format(source.source_id)
      or nil
  end
  return warnings
end

---@param entries ideas.PaperFile[]
---@return { file: string, level: "error"|"warning", message: string }[] problems, table<string, integer> counts
local function check_papers(entries)
  local counts, problems, path_by_id = { papers = #entries, papers_with_idea = 0, errors = 0, warnings = 0 }, {}, {}
  for _, name in ipairs(papers.source_counts) do
    counts[name] = 0
  end
  ---@param path string
  ---@param level "error"|"warning"
  ---@param messages string[]
  local function add(path, level, messages)
    for _, message in ipairs(messages) do
      table.insert(problems, { file = path, level = level, message = message })
      counts[level .. "s"] = counts[level .. "s"] + 1
    end
  end
  for _, entry in ipairs(entries) do
    local paper, errors = paper_files.read(entry)
    add(entry.path, "error", errors)
    if paper then
      local other = path_by_id[paper.paper_id]
      add(entry.path, "error", { other and other .. " has the same paper_id" })
      add(entry.path, "warning", warnings_of(paper))
      local has_idea = paper.idea and not papers.idea_problem(paper.idea)
      path_by_id[paper.paper_id], counts.papers_with_idea = entry.path, counts.papers_with_idea + (has_idea and 1 or 0)
      papers.count_sources(paper, counts)
    end
  end
  return problems, counts
end

---@type warrant.Command
return {
  about = "Check the corpus for errors, and count how many cited works have text",
  flags = {
    papers_dir = paths.flags.papers_dir,
    limit = { type = "integer", min = 1, help = "Check only this many papers" },
  },

  main = function(flags)
    local problems, counts = check_papers(paper_files.first(paper_files.list(flags.papers_dir), flags.limit))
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
