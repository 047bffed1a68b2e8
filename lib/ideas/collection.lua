---Gathers a study's ideas: the papers' own, and those that episodes ended with.

local annotations = require("ideas.annotations")
local corpus = require("ideas.corpus")
local episodes = require("ideas.ideation.episodes")
local run = require("warrant.run")

local collection = {}

---What is kept of a paper.
---@class ideas.Outline
---@field entry ideas.Entry
---@field title string
---@field source_titles string[]
---@field idea? ideas.Idea

---@class ideas.Collected : ideas.Authored
---@field id string Its key.
---@field idea ideas.Idea
---@field episode? ideas.Episode

---A paper that cannot be read is named, and left out.
---@param folder string
---@return table<string, ideas.Outline> by_id
function collection.outlines(folder)
  local by_id = {}
  for _, entry in ipairs(corpus.entries_if_any(folder)) do
    local paper, errors = corpus.guarded(entry)
    if paper then
      local titles = {}
      for position, source in ipairs(paper.sources) do
        titles[position] = source.title
      end
      by_id[paper.paper_id] = { entry = entry, title = paper.title, source_titles = titles, idea = paper.idea }
    else
      run.warn(("%s is left out: %s"):format(entry.path, errors[1]))
    end
  end
  return by_id
end

---By paper, with its own idea first.
---@param outlines table<string, ideas.Outline>
---@param saved ideas.Episodes
---@param annotated? ideas.Annotated[] They hold their ideas, which count where no paper or transcript has them.
---@return ideas.Collected[]
function collection.ideas(outlines, saved, annotated)
  local by_key, ideas = {}, {}
  ---@param authored ideas.Authored
  ---@param episode? ideas.Episode
  local function add(authored, episode)
    local key = annotations.key(authored)
    local paper_id, source, condition, idea = authored.paper_id, authored.source, authored.condition, authored.idea
    by_key[key] = idea
        and { id = key, paper_id = paper_id, source = source, condition = condition, idea = idea, episode = episode }
      or by_key[key]
  end
  for _, row in ipairs(annotated or {}) do
    add(row)
  end
  for paper_id, outline in pairs(outlines) do
    add({ paper_id = paper_id, source = annotations.human, idea = outline.idea })
  end
  for _, episode in pairs(saved.by_key) do
    add(episode, episode)
  end
  episodes.warn_of_flaws(saved)
  for _, collected in pairs(by_key) do
    table.insert(ideas, collected)
  end
  table.sort(ideas, function(a, b)
    if a.paper_id ~= b.paper_id then
      return a.paper_id < b.paper_id
    elseif (a.source == annotations.human) ~= (b.source == annotations.human) then
      return a.source == annotations.human
    end
    return a.id < b.id
  end)
  return ideas
end

return collection
