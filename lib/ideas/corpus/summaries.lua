-- Reads the whole corpus, and keeps only the little that labelling and analysis need of each paper.

local fs = require("warrant.fs")
local paper_files = require("ideas.corpus.paper_files")
local papers = require("ideas.corpus.papers")
local run = require("warrant.run")

local summaries = {}

---What is kept of a paper.
---@class ideas.PaperSummary
---@field entry ideas.PaperFile
---@field title string
---@field source_titles string[]
---@field idea? ideas.Idea
---@field placeholder? ideas.Idea Set in place of `idea` if that is only a placeholder.

---Warns of each paper that cannot be read, and leaves it out.
---@param folder string
---@param read fun(entry: ideas.PaperFile): ideas.Paper?, string[]
---@return table<string, ideas.PaperSummary> by_id, table<string, true> unreadable
function summaries.load(folder, read)
  local by_id, unreadable = {}, {}
  for _, entry in ipairs(paper_files.list_or_empty(folder)) do
    local paper, errors = read(entry)
    if paper and by_id[paper.paper_id] then
      run.stop(("%s and %s have the same paper_id"):format(by_id[paper.paper_id].entry.path, entry.path))
    elseif paper then
      local titles, is_placeholder = {}, paper.idea and papers.idea_problem(paper.idea)
      for position, source in ipairs(paper.sources) do
        titles[position] = source.title
      end
      by_id[paper.paper_id] = {
        entry = entry,
        title = paper.title,
        source_titles = titles,
        idea = not is_placeholder and paper.idea or nil,
        placeholder = is_placeholder and paper.idea,
      }
    else
      unreadable[fs.stem(entry.path)] = true
      run.warn(("%s is left out: %s"):format(entry.path, errors[1]))
    end
  end
  return by_id, unreadable
end

return summaries
