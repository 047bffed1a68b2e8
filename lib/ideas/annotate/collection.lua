-- Collects a study's ideas: the papers' own, and those that models submitted.

local episodes = require("ideas.ideation.episodes")
local inventory = require("ideas.annotate.inventory")
local keys = require("ideas.study.keys")
local progress = require("ideas.study.progress")

local collection = {}

---@class ideas.StudyIdea : ideas.AuthoredIdea
---@field id string Its key.
---@field idea ideas.Idea
---@field episode? ideas.Episode
---@field is_only_annotated? boolean No paper or transcript has it.
---@field is_imported? boolean It is only annotated, and came in another tool's file.

---@param authored ideas.AuthoredIdea
---@return ideas.StudyIdea
local function collect(authored)
  return {
    id = keys.of(authored),
    paper_id = authored.paper_id,
    source = authored.source,
    condition = authored.condition,
    idea = authored.idea,
  }
end

---@param study ideas.Inventory
---@param annotated ideas.Annotation[]
---@return table<string, ideas.StudyIdea> by_key, integer stale
local function only_annotated(study, annotated)
  local by_key, stale = {}, 0
  for _, row in ipairs(annotated) do
    local is_real = not inventory.is_placeholder(study, row)
    if is_real and inventory.is_stale(study, row) then
      stale = stale + 1
    elseif is_real and row.idea and not study.by_key[row.key] then
      by_key[row.key] = collect(row)
      by_key[row.key].is_only_annotated, by_key[row.key].is_imported = true, row.is_imported
    end
  end
  return by_key, stale
end

---Whether the study has papers besides the sample's. The sample's ideas are invented, so they must not join real ones.
---@param study ideas.Inventory
---@param annotated ideas.Annotation[]
---@return boolean
local function has_other_papers(study, annotated)
  for _, rows in ipairs({ annotated, study.episodes.all }) do
    for _, row in ipairs(rows) do
      if not study.paper_summaries[row.paper_id] then
        return true
      end
    end
  end
  return false
end

---All ideas but placeholders, sorted by paper, with the paper's own idea first.
---@param study ideas.Inventory
---@param annotated ideas.Annotation[] Their ideas are included where no paper or transcript has them.
---@return ideas.StudyIdea[]
function collection.ideas(study, annotated)
  local ideas, by_key, stale = {}, only_annotated(study, annotated)
  local skips_sample = not study.has_corpus and has_other_papers(study, annotated)
  for key, live in pairs(study.by_key) do
    if live.idea and not (skips_sample and live.source == keys.human) then
      by_key[key] = collect(live)
      by_key[key].episode = study.episodes.by_key[key]
    end
  end
  progress.warn_count("stale annotations left out, since their ideas have changed or are gone: %d", stale)
  episodes.warn_if_mixed(study.episodes)
  for _, study_idea in pairs(by_key) do
    table.insert(ideas, study_idea)
  end
  table.sort(ideas, function(a, b)
    if a.paper_id ~= b.paper_id then
      return a.paper_id < b.paper_id
    elseif (a.source == keys.human) ~= (b.source == keys.human) then
      return a.source == keys.human
    end
    return a.id < b.id
  end)
  return ideas
end

return collection
