---What a study's papers and transcripts hold now, which decides whether a saved label or archetype still counts.

local annotations = require("ideas.annotations")
local corpus = require("ideas.corpus")
local episodes = require("ideas.ideation.episodes")
local fs = require("warrant.fs")
local places = require("ideas.places")
local run = require("warrant.run")

local holdings = {}

---What is kept of a paper.
---@class ideas.Outline
---@field entry ideas.Entry
---@field title string
---@field source_titles string[]
---@field idea? ideas.Idea

---@class ideas.Holdings
---@field outlines table<string, ideas.Outline> By id.
---@field episodes ideas.Episodes
---@field by_key table<string, ideas.Authored> The papers' own ideas, and the episodes, with an idea or none.
---@field has_corpus boolean Other than the shipped sample.
---@field unreadable table<string, true> The papers that have a broken file, by the name of their files.

---A paper that cannot be read is named, and left out.
---@param folder string
---@param read fun(entry: ideas.Entry): ideas.Paper?, string[]
---@return table<string, ideas.Outline> by_id, table<string, true> unreadable
function holdings.outlines(folder, read)
  local by_id, unreadable = {}, {}
  for _, entry in ipairs(corpus.entries_if_any(folder)) do
    local paper, errors = read(entry)
    if paper then
      local titles = {}
      for position, source in ipairs(paper.sources) do
        titles[position] = source.title
      end
      by_id[paper.paper_id] = { entry = entry, title = paper.title, source_titles = titles, idea = paper.idea }
    else
      unreadable[fs.stem(entry.path)] = true
      run.warn(("%s is left out: %s"):format(entry.path, errors[1]))
    end
  end
  return by_id, unreadable
end

---Our episodes on papers that the corpus no longer has, such as the sample's, are no part of the study.
---@param held ideas.Holdings
local function drop_strays(held)
  local kept, saved = {}, held.episodes
  for _, episode in ipairs(saved.all) do
    local has_paper = held.outlines[episode.paper_id] or held.unreadable[fs.safe_name(episode.paper_id)]
    local key = annotations.key(episode)
    if has_paper or not episode.digest then
      table.insert(kept, episode)
    elseif saved.by_key[key] == episode then
      saved.by_key[key] = nil
    end
  end
  if #kept < #saved.all then
    run.warn(("episodes left out, since the corpus does not have their paper: %d"):format(#saved.all - #kept))
  end
  saved.all = kept
end

---@param flags table With `papers_dir` and `runs_dir`.
---@param use? "shown"|"analysed" What a model is shown needs the slow search for leaks. Analysis needs no sample.
---@return ideas.Holdings
function holdings.load(flags, use)
  local outlines, unreadable = {}, {}
  if not (use == "analysed" and places.is_sample(flags.papers_dir)) then
    outlines, unreadable = holdings.outlines(flags.papers_dir, use == "shown" and corpus.guarded or corpus.read)
  end
  local held = {
    outlines = outlines,
    episodes = episodes.load(flags.runs_dir),
    by_key = {},
    has_corpus = not places.is_sample(flags.papers_dir) and next(outlines) ~= nil,
    unreadable = unreadable,
  }
  if held.has_corpus then
    drop_strays(held)
  end
  for _, path in ipairs(held.episodes.unreadable) do
    unreadable[fs.name(fs.parent(path) or "") or ""] = true
  end
  for paper_id, outline in pairs(outlines) do
    local own = { paper_id = paper_id, source = annotations.human, idea = outline.idea }
    held.by_key[annotations.key(own)] = own.idea and own
  end
  for key, episode in pairs(held.episodes.by_key) do
    held.by_key[key] = (episode.turns > 0 or episode.idea or episode.ending) and episode or nil
  end
  return held
end

---Whether a row is of an idea that has been replaced or has gone. One that came from elsewhere needs no paper or
---transcript, and a broken file says nothing of what it held.
---@param held ideas.Holdings
---@param saved ideas.Saved
---@param is_of fun(saved: any, idea: ideas.Idea): boolean
---@return boolean
function holdings.is_stale(held, saved, is_of)
  local live = held.by_key[saved.key]
  if live then
    return not (live.idea and is_of(saved, live.idea))
  end
  return held.has_corpus and not saved.is_imported and not held.unreadable[fs.safe_name(saved.paper_id)]
end

---@generic T: ideas.Saved
---@param held ideas.Holdings
---@param rows T[]
---@param is_of fun(saved: T, idea: ideas.Idea): boolean
---@return T[] standing, T[] stale
function holdings.sift(held, rows, is_of)
  local standing, stale = {}, {}
  for _, saved in ipairs(rows) do
    table.insert(holdings.is_stale(held, saved, is_of) and stale or standing, saved)
  end
  return standing, stale
end

---The rows to analyse. A file that the user named may be of another study, so there stale rows are only reported.
---@generic T: ideas.Saved
---@param flags table
---@param rows T[]
---@param is_of fun(saved: T, idea: ideas.Idea): boolean
---@param is_named boolean
---@return T[]
function holdings.to_analyse(flags, rows, is_of, is_named)
  local standing, stale = holdings.sift(holdings.load(flags, "analysed"), rows, is_of)
  if #stale > 0 then
    local fate = is_named and "all count, since their file was named" or "are left out"
    run.warn(("stale rows, of ideas that the papers and transcripts no longer have, which %s: %d"):format(fate, #stale))
  end
  return is_named and rows or standing
end

return holdings
