---Gathers a study's ideas: the papers' own, and those that episodes ended with.

local annotations = require("ideas.annotations")
local corpus = require("ideas.corpus")
local episodes = require("ideas.ideation.episodes")
local holdings = require("ideas.holdings")
local run = require("warrant.run")

local collection = {}

---@class ideas.Collected : ideas.Authored
---@field id string Its key.
---@field idea ideas.Idea
---@field episode? ideas.Episode
---@field is_only_annotated? boolean No paper or transcript has it.
---@field is_imported? boolean It is only annotated, and came in another tool's file.

---@param folder string
---@return table<string, ideas.Outline> by_id
function collection.outlines(folder)
  return (holdings.outlines(folder, corpus.guarded))
end

---@param authored ideas.Authored
---@return ideas.Collected
local function collect(authored)
  return {
    id = annotations.key(authored),
    paper_id = authored.paper_id,
    source = authored.source,
    condition = authored.condition,
    idea = authored.idea,
  }
end

---@param held ideas.Holdings
---@param annotated ideas.Annotated[]
---@return table<string, ideas.Collected> by_key, integer stale
local function only_annotated(held, annotated)
  local by_key, stale = {}, 0
  for _, row in ipairs(annotated) do
    local is_real = not holdings.is_placeholder(held, row, annotations.is_of)
    if is_real and holdings.is_stale(held, row, annotations.is_of) then
      stale = stale + 1
    elseif is_real and row.idea and not held.by_key[row.key] then
      by_key[row.key] = collect(row)
      by_key[row.key].is_only_annotated, by_key[row.key].is_imported = true, row.is_imported
    end
  end
  return by_key, stale
end

---The shipped papers' ideas are invented, so they must not join real ones.
---@param held ideas.Holdings
---@param annotated ideas.Annotated[]
---@return boolean
local function has_other_papers(held, annotated)
  for _, rows in ipairs({ annotated, held.episodes.all }) do
    for _, row in ipairs(rows) do
      if not held.outlines[row.paper_id] then
        return true
      end
    end
  end
  return false
end

---By paper, with its own idea first. A placeholder is no idea.
---@param held ideas.Holdings
---@param annotated ideas.Annotated[] They hold their ideas, which count where no paper or transcript has them.
---@return ideas.Collected[]
function collection.ideas(held, annotated)
  local ideas, by_key, stale = {}, only_annotated(held, annotated)
  local skips_sample = not held.has_corpus and has_other_papers(held, annotated)
  for key, live in pairs(held.by_key) do
    if live.idea and not (skips_sample and live.source == annotations.human) then
      by_key[key] = collect(live)
      by_key[key].episode = held.episodes.by_key[key]
    end
  end
  if stale > 0 then
    run.warn(("stale annotations left out, of ideas that the papers and transcripts no longer have: %d"):format(stale))
  end
  episodes.warn_of_flaws(held.episodes)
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
