-- Chooses the items of `ideas archetypes`: the ideas to summarise, or the saved archetypes to analyse.

local annotations = require("ideas.annotate.annotations")
local archetypes = require("ideas.annotate.archetypes")
local collection = require("ideas.annotate.collection")
local fs = require("warrant.fs")
local inventory = require("ideas.annotate.inventory")
local keys = require("ideas.study.keys")
local llm = require("warrant.llm")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local records = require("warrant.records")
local result_file = require("ideas.study.result_file")
local run = require("warrant.run")
local selection = require("ideas.analysis.selection")
local summarizer = require("ideas.annotate.summarizer")

local archetype_items = {}

---@class ideas.ArchetypeWork
---@field items table[]
---@field failed ideas.AuthoredIdea[] The episodes and papers that have no idea.
---@field saved? ideas.ResultFile This and the fields below are set only if a model writes archetypes.
---@field model? warrant.Llm
---@field ideas? ideas.StudyIdea[]
---@field paper_summaries? table<string, ideas.PaperSummary>

---@param flags table
---@return ideas.Annotation[]
local function annotated_ideas(flags)
  local is_appended_to = records.format(flags.annotations) == "jsonl"
  return fs.exists(flags.annotations) and annotations.read(flags.annotations, is_appended_to) or {}
end

---@param known ideas.SavedResult
---@return table
local function saved_item(known)
  return { id = known.key, paper_id = known.paper_id, source = known.source, known = known }
end

---The study's ideas, and then the saved rows of any that came from elsewhere.
---@param flags table
---@return ideas.ArchetypeWork
function archetype_items.to_write(flags)
  local model = llm.open(flags.provider)
  local lock, study, annotated = paths.lock(flags.archetypes), inventory.load(flags, "shown"), annotated_ideas(flags)
  local ideas = collection.ideas(study, annotated)
  inventory.add_annotated(study, annotated)
  local saved = result_file.open(flags.archetypes, {
    lock = lock,
    digest = summarizer.digest(model),
    redo = flags.redo,
    read = archetypes.read,
    is_stale = function(row)
      return inventory.is_stale(study, row)
    end,
  })
  local items, is_listed, failed = {}, {}, {}
  for position, study_idea in ipairs(ideas) do
    items[position], is_listed[study_idea.id] = study_idea, true
  end
  for _, known in ipairs(saved.all) do
    local counts = saved.current[known.key] == known and not inventory.is_placeholder(study, known)
    if counts and not is_listed[known.key] then
      items[#items + 1], is_listed[known.key] = saved_item(known), true
    end
  end
  for _, authored in ipairs(selection.failed(study)) do
    failed[#failed + 1] = not is_listed[keys.of(authored)] and authored or nil
  end
  local placeholders = inventory.report_placeholders(study, saved.all)
  run.record({ left_out = { placeholders = placeholders, no_idea = #failed } })
  return {
    items = items,
    failed = failed,
    saved = saved,
    model = model,
    ideas = ideas,
    paper_summaries = study.paper_summaries,
  }
end

---The saved rows, and then the ideas that have none.
---@param flags table
---@return ideas.ArchetypeWork
function archetype_items.saved(flags)
  local is_missing, is_named = not fs.exists(flags.archetypes), paths.is_custom(flags.archetypes, paths.archetypes)
  if is_missing and (is_named or not paths.is_empty(flags)) then
    run.stop(flags.archetypes .. " does not exist; give --provider to have a model write it")
  end
  local study, items = inventory.load(flags, "analysed"), {}
  inventory.add_annotated(study, annotated_ideas(flags))
  local all = archetypes.read(is_missing and paths.sample_archetypes or flags.archetypes)
  local chosen = selection.of(study, all, is_named)
  for position, known in ipairs(chosen.rows) do
    items[position] = saved_item(known)
  end
  for _, authored in ipairs(chosen.pending) do
    local key = authored.key or keys.of(authored)
    table.insert(items, { id = key, paper_id = authored.paper_id, source = authored.source })
  end
  progress.warn_count("ideas with no archetype, which count as lost: %d", #chosen.pending)
  run.record({ left_out = chosen.left_out })
  return { items = items, failed = chosen.failed }
end

return archetype_items
