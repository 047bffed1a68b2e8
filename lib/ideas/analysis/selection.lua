-- Chooses the saved labels or archetypes that an analysis counts, and finds the ideas and episodes that have none.

local asking = require("ideas.asking")
local inventory = require("ideas.annotate.inventory")
local keys = require("ideas.study.keys")
local progress = require("ideas.study.progress")

local selection = {}

---@class ideas.Selection
---@field rows ideas.SavedResult[] One for each idea, with its result.
---@field pending ideas.AuthoredIdea[] The ideas that have no result.
---@field failed ideas.AuthoredIdea[] The episodes and papers that have no idea.
---@field left_out table<string, integer>

---A file that the user named may belong to another study, even one on the same papers.
---@param study ideas.Inventory
---@param rows ideas.SavedResult[]
---@return boolean
local function is_of_this_study(study, rows)
  local has_models, has_own_paper = false, false
  for _, saved in ipairs(rows) do
    local live, is_human = study.by_key[saved.key], saved.source == keys.human
    local is_same = live ~= nil and live.idea ~= nil and saved:matches(live.idea)
    if is_same and not is_human then
      return true
    end
    has_models, has_own_paper = has_models or not is_human, has_own_paper or is_same
  end
  return has_own_paper and not has_models
end

---@param list ideas.AuthoredIdea[]
local function sort(list)
  table.sort(list, function(a, b)
    return keys.of(a) < keys.of(b)
  end)
end

---The episodes that ended with no idea, or have not ended, and the papers whose own idea has not been extracted.
---@param study ideas.Inventory
---@return ideas.AuthoredIdea[]
function selection.failed(study)
  local failed = {}
  for _, episode in pairs(study.episodes.by_key) do
    failed[#failed + 1] = not (episode.idea or episode.placeholder) and episode or nil
  end
  for paper_id in pairs(study.paper_summaries) do
    local own = { paper_id = paper_id, source = keys.human }
    local key = keys.of(own)
    failed[#failed + 1] = not (study.by_key[key] or study.placeholders[key]) and own or nil
  end
  sort(failed)
  return failed
end

---@param study ideas.Inventory
---@param rows ideas.SavedResult[]
---@param is_named boolean The user named the file, so only the authors in it are analysed.
---@return ideas.Selection
function selection.of(study, rows, is_named)
  local is_ours = not is_named or is_of_this_study(study, rows)
  local kept, positions, has_row, has_source = {}, {}, {}, {}
  local left_out = { stale = 0, repeated = 0, unreadable_transcripts = #study.episodes.unreadable }
  for _, saved in ipairs(rows) do
    has_source[saved.source] = true
    local is_real = not inventory.is_placeholder(study, saved)
    if is_real and is_ours and inventory.is_stale(study, saved) then
      left_out.stale = left_out.stale + 1
    elseif is_real then
      saved.idea = saved.idea or is_ours and study.by_key[saved.key] and study.by_key[saved.key].idea or nil
      local idea = asking.fingerprint({ saved.key, saved.idea })
      local earlier = kept[positions[idea]]
      left_out.repeated = left_out.repeated + (earlier and not (earlier.is_pending or saved.is_pending) and 1 or 0)
      positions[idea], has_row[saved.key] = positions[idea] or #kept + 1, true
      kept[positions[idea]] = saved.is_pending and earlier or saved
    end
  end
  ---@param source string
  ---@return boolean
  local function is_analysed(source)
    return not is_named or is_ours and has_source[source] == true
  end

  local chosen = { rows = {}, pending = {}, failed = {}, left_out = left_out }
  for _, saved in ipairs(kept) do
    table.insert(saved.is_pending and chosen.pending or chosen.rows, saved)
  end
  for key, live in pairs(study.by_key) do
    chosen.pending[#chosen.pending + 1] = live.idea and not has_row[key] and is_analysed(live.source) and live or nil
  end
  sort(chosen.pending)
  for _, failed in ipairs(selection.failed(study)) do
    local is_lost = is_analysed(failed.source) and not has_row[keys.of(failed)]
    chosen.failed[#chosen.failed + 1] = is_lost and failed or nil
  end
  left_out.placeholders = inventory.report_placeholders(study, rows, is_analysed)
  left_out.no_result, left_out.no_idea = #chosen.pending, #chosen.failed
  progress.warn_count("stale rows, whose ideas have changed or are gone, and which are left out: %d", left_out.stale)
  progress.warn_count("rows that are left out, since a later row has the same idea: %d", left_out.repeated)
  progress.warn_count("episodes and papers with no idea, which count as lost: %d", left_out.no_idea)
  return chosen
end

return selection
