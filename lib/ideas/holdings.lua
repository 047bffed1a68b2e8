---What a study's papers and transcripts hold now, which decides whether a saved label or archetype still counts.

local annotations = require("ideas.annotations")
local corpus = require("ideas.corpus")
local episodes = require("ideas.ideation.episodes")
local fs = require("warrant.fs")
local places = require("ideas.places")
local run = require("warrant.run")
local substance = require("ideas.substance")

local holdings = {}

---What is kept of a paper.
---@class ideas.Outline
---@field entry ideas.Entry
---@field title string
---@field source_titles string[]
---@field idea? ideas.Idea
---@field placeholder? ideas.Idea What it has in place of an idea.

---@class ideas.Holdings
---@field outlines table<string, ideas.Outline> By id.
---@field episodes ideas.Episodes
---@field by_key table<string, ideas.Authored> The papers' own ideas, and the episodes, with an idea or none.
---@field placeholders table<string, ideas.Authored> By key, also where a later episode has a real idea.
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
    if paper and by_id[paper.paper_id] then
      run.stop(("%s and %s have the same paper_id"):format(by_id[paper.paper_id].entry.path, entry.path))
    elseif paper then
      local titles, is_placeholder = {}, paper.idea and substance.complaint(paper.idea, true)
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
    placeholders = {},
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
    local own = { paper_id = paper_id, source = annotations.human, idea = outline.idea or outline.placeholder }
    held.by_key[annotations.key(own)] = outline.idea and own
    held.placeholders[annotations.key(own)] = outline.placeholder and own
  end
  for _, episode in ipairs(held.episodes.all) do
    if episode.placeholder then
      held.placeholders[annotations.key(episode)] =
        { paper_id = episode.paper_id, source = episode.source, idea = episode.placeholder }
    end
  end
  for key, episode in pairs(held.episodes.by_key) do
    held.by_key[key] = (episode.turns > 0 or episode.idea or episode.ending) and episode or nil
  end
  return held
end

---Adds the ideas and placeholders that only annotations hold, for rows that do not hold their own.
---@param held ideas.Holdings
---@param annotated ideas.Annotated[]
function holdings.add_annotated(held, annotated)
  local is_added = {}
  for _, row in ipairs(annotated) do
    if row.is_placeholder then
      held.placeholders[row.key] = row
    elseif row.idea and (is_added[row.key] or not held.by_key[row.key]) then
      is_added[row.key] = not holdings.is_stale(held, row, annotations.is_of)
      held.by_key[row.key] = is_added[row.key] and row or nil
    end
  end
end

---Whether a row holds a placeholder, or was made for one that a paper, a transcript or an annotation holds.
---@param held ideas.Holdings
---@param saved ideas.Saved
---@param is_of fun(saved: any, idea: ideas.Idea): boolean
---@return boolean
function holdings.is_placeholder(held, saved, is_of)
  local placeholder, live = held.placeholders[saved.key], held.by_key[saved.key]
  if saved.is_placeholder ~= nil then
    return saved.is_placeholder
  elseif not placeholder or placeholder.idea and not is_of(saved, placeholder.idea) then
    return false
  end
  -- Another tool's row cannot be of an episode that was run here in the placeholder's stead.
  local episode = held.episodes.by_key[saved.key]
  return not (live and live.idea and is_of(saved, live.idea))
    or episode and episode.digest and not saved.digest
    or false
end

---Says how many placeholders these rows have, with those of the study that have no row and no real idea in their place.
---@param held ideas.Holdings
---@param rows ideas.Saved[]
---@param is_of fun(saved: any, idea: ideas.Idea): boolean
---@param is_wanted? fun(source: string): boolean
---@return integer count
function holdings.report_placeholders(held, rows, is_of, is_wanted)
  local count, has_row = 0, {}
  for _, saved in ipairs(rows) do
    if holdings.is_placeholder(held, saved, is_of) then
      count, has_row[saved.key] = count + 1, true
    end
  end
  for key, placeholder in pairs(held.placeholders) do
    local is_settled = has_row[key] or held.by_key[key] and held.by_key[key].idea
    count = count + (not is_settled and (not is_wanted or is_wanted(placeholder.source)) and 1 or 0)
  end
  if count > 0 then
    run.warn(("ideas that are placeholders, which are left out: %d"):format(count))
  end
  return count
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
    return not (live.idea and is_of(saved, live.idea)) or holdings.is_placeholder(held, saved, is_of)
  end
  return held.has_corpus and not saved.is_imported and not held.unreadable[fs.safe_name(saved.paper_id)]
end

return holdings
