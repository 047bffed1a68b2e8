-- The ideas that a study's papers and transcripts have now, which decides whether a saved label or archetype still
-- counts.

local episodes = require("ideas.ideation.episodes")
local fs = require("warrant.fs")
local keys = require("ideas.study.keys")
local paper_files = require("ideas.corpus.paper_files")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local summaries = require("ideas.corpus.summaries")

local inventory = {}

---@class ideas.Inventory
---@field paper_summaries table<string, ideas.PaperSummary> By id.
---@field episodes ideas.Episodes
---@field by_key table<string, ideas.AuthoredIdea> The papers' own ideas, and the episodes, with an idea or none.
---@field placeholders table<string, ideas.AuthoredIdea> By key, also where a later episode has a real idea.
---@field has_corpus boolean It has papers other than the shipped sample.
---@field unreadable table<string, true> The papers that have a broken file, by the name of their files.

---Drops our episodes on papers that the corpus no longer has, such as the sample's.
---@param study ideas.Inventory
local function drop_orphan_episodes(study)
  local kept, saved = {}, study.episodes
  for _, episode in ipairs(saved.all) do
    local has_paper = study.paper_summaries[episode.paper_id] or study.unreadable[fs.safe_name(episode.paper_id)]
    local key = keys.of(episode)
    if has_paper or not episode.digest then
      table.insert(kept, episode)
    elseif saved.by_key[key] == episode then
      saved.by_key[key] = nil
    end
  end
  progress.warn_count("episodes left out, since the corpus does not have their paper: %d", #saved.all - #kept)
  saved.all = kept
end

---@param flags table With `papers_dir` and `runs_dir`.
---@param use? "shown"|"analysed" "shown" to a model removes leaks, which is slow. "analysed" skips the sample.
---@return ideas.Inventory
function inventory.load(flags, use)
  local paper_summaries, unreadable = {}, {}
  if not (use == "analysed" and paths.is_sample(flags.papers_dir)) then
    paper_summaries, unreadable =
      summaries.load(flags.papers_dir, use == "shown" and paper_files.read_without_leaks or paper_files.read)
  end
  local study = {
    paper_summaries = paper_summaries,
    episodes = episodes.load(flags.runs_dir),
    by_key = {},
    placeholders = {},
    has_corpus = not paths.is_sample(flags.papers_dir) and next(paper_summaries) ~= nil,
    unreadable = unreadable,
  }
  if study.has_corpus then
    drop_orphan_episodes(study)
  end
  for _, path in ipairs(study.episodes.unreadable) do
    unreadable[fs.name(fs.parent(path) or "") or ""] = true
  end
  for paper_id, summary in pairs(paper_summaries) do
    local own = { paper_id = paper_id, source = keys.human, idea = summary.idea or summary.placeholder }
    study.by_key[keys.of(own)] = summary.idea and own
    study.placeholders[keys.of(own)] = summary.placeholder and own
  end
  for _, episode in ipairs(study.episodes.all) do
    if episode.placeholder then
      study.placeholders[keys.of(episode)] =
        { paper_id = episode.paper_id, source = episode.source, idea = episode.placeholder }
    end
  end
  for key, episode in pairs(study.episodes.by_key) do
    study.by_key[key] = (episode.turns > 0 or episode.idea or episode.ending) and episode or nil
  end
  return study
end

---Adds the ideas and placeholders that only annotations have. An archetype's row does not store its idea.
---@param study ideas.Inventory
---@param annotated ideas.Annotation[]
function inventory.add_annotated(study, annotated)
  local is_added = {}
  for _, row in ipairs(annotated) do
    if row.is_placeholder then
      study.placeholders[row.key] = row
    elseif row.idea and (is_added[row.key] or not study.by_key[row.key]) then
      is_added[row.key] = not inventory.is_stale(study, row)
      study.by_key[row.key] = is_added[row.key] and row or nil
    end
  end
end

---Whether a row holds a placeholder, or was made for one that a paper, a transcript or an annotation holds.
---@param study ideas.Inventory
---@param saved ideas.SavedResult
---@return boolean
function inventory.is_placeholder(study, saved)
  local placeholder, live = study.placeholders[saved.key], study.by_key[saved.key]
  if saved.is_placeholder ~= nil then
    return saved.is_placeholder
  elseif not placeholder or placeholder.idea and not saved:matches(placeholder.idea) then
    return false
  end
  -- Another tool's row cannot belong to an episode that was run here to replace the placeholder.
  local episode = study.episodes.by_key[saved.key]
  return not (live and live.idea and saved:matches(live.idea))
    or episode and episode.digest and not saved.digest
    or false
end

---Warns of the placeholders among these rows, and of those in the study that have neither a row nor a real idea in
---their place.
---@param study ideas.Inventory
---@param rows ideas.SavedResult[]
---@param is_wanted? fun(source: string): boolean
---@return integer count
function inventory.report_placeholders(study, rows, is_wanted)
  local count, has_row = 0, {}
  for _, saved in ipairs(rows) do
    if inventory.is_placeholder(study, saved) then
      count, has_row[saved.key] = count + 1, true
    end
  end
  for key, placeholder in pairs(study.placeholders) do
    local is_counted = has_row[key] or study.by_key[key] and study.by_key[key].idea
    count = count + (not is_counted and (not is_wanted or is_wanted(placeholder.source)) and 1 or 0)
  end
  progress.warn_count("ideas that are placeholders, which are left out: %d", count)
  return count
end

---Whether a row's idea has been replaced or is gone. An imported row needs no paper or transcript, and a row whose
---paper has a broken file is not stale.
---@param study ideas.Inventory
---@param saved ideas.SavedResult
---@return boolean
function inventory.is_stale(study, saved)
  local live = study.by_key[saved.key]
  if live then
    return not (live.idea and saved:matches(live.idea)) or inventory.is_placeholder(study, saved)
  end
  return study.has_corpus and not saved.is_imported and not study.unreadable[fs.safe_name(saved.paper_id)]
end

return inventory
