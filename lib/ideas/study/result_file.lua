-- A JSONL file with one model-made result for each idea, such as its labels. Rows are appended as they arrive, and
-- reused while their digest is current.

local backups = require("ideas.study.backups")
local fs = require("warrant.fs")
local intake = require("warrant.intake")
local jsonl = require("warrant.jsonl")
local paths = require("ideas.study.paths")
local records = require("warrant.records")
local run = require("warrant.run")
local served_model = require("ideas.study.served_model")

local result_file = {}

---@class ideas.SavedResult
---@field key string
---@field paper_id string
---@field source string
---@field idea? ideas.Idea
---@field digest? string A digest of the prompts and the model. Another tool's rows have none.
---@field is_imported boolean Its idea came in another tool's file, and not from a paper or an episode here.
---@field is_pending boolean It holds no result yet.
---@field is_placeholder? boolean Nil if it does not hold its idea.
---@field is_edited? boolean The user has changed its result, which no `--redo` then replaces.
---@field row table The row as the file has it.
---@field fields? table The row with its field names normalised.
---@field matches fun(self, idea: ideas.Idea): boolean Whether it was made for this version of the idea.

---@class ideas.ResultFile
---@field path string
---@field options ideas.ResultFileOptions
---@field all ideas.SavedResult[] The rows that the file had when it was opened.
---@field current table<string, ideas.SavedResult> By key.
---@field pending table<string, ideas.SavedResult> By key.
---@field staging? string The file that takes new rows while they replace outdated ones.
local ResultFile = {}

---Streams the rows of such a file, with their line numbers. A file that is only read may be in any format of
---`warrant.records`.
---@param path string
---@param fields string[] As for `records.rows`.
---@param is_appended_to? boolean Skips a last line that a killed run left half-written.
---@return fun(): any, integer
function result_file.rows(path, fields, is_appended_to)
  return is_appended_to and jsonl.rows(path, { resume = true }) or intake.rows(path, fields)
end

---@class ideas.ResultFileOptions
---@field lock? warrant.Lock From `paths.lock`.
---@field digest string
---@field redo boolean
---@field read fun(path: string, is_appended_to: true): ideas.SavedResult[]
---@field is_stale fun(saved: any): boolean Whether a row's idea is gone. Such rows are moved out at once.

---@param saved ideas.SavedResult
---@param digest string
---@return boolean
local function is_outdated(saved, digest)
  return saved.digest ~= digest and not (saved.is_pending or saved.is_edited)
end

---@param path string
---@param options ideas.ResultFileOptions
---@return ideas.SavedResult[]
local function read_if_any(path, options)
  return fs.exists(path) and options.read(path, true) or {}
end

---@param path string
---@param kept { row: table }[]
---@param moved ideas.SavedResult[]
local function rewrite(path, kept, moved)
  local rows = {}
  for _, saved in ipairs(moved) do
    backups.row(assert(fs.name(path)), saved.row)
  end
  for position, saved in ipairs(kept) do
    rows[position] = saved.row
  end
  jsonl.write(path, rows)
end

---Opens the file for adding rows. It stops the run if some rows are out of date, unless `options.redo` is set.
---@param path string
---@param options ideas.ResultFileOptions
---@return ideas.ResultFile
function result_file.open(path, options)
  local format = records.format(path)
  if format == "sheet" or format == "json" then
    run.misuse(("rows cannot be added to %s, since it is not JSONL; name a .jsonl file"):format(path))
  end
  local opened = { path = path, options = options, all = {}, current = {}, pending = {} }
  local changed, without_digest, stale = 0, 0, {}
  for _, saved in ipairs(read_if_any(path, options)) do
    table.insert(options.is_stale(saved) and stale or opened.all, saved)
  end
  for _, saved in ipairs(opened.all) do
    local is_old = is_outdated(saved, options.digest)
    changed, without_digest =
      changed + (is_old and saved.digest and 1 or 0), without_digest + (is_old and not saved.digest and 1 or 0)
    if not (saved.is_placeholder or is_old and options.redo) then
      (saved.is_pending and opened.pending or opened.current)[saved.key] = saved
    end
  end
  if changed + without_digest > 0 and options.redo then
    opened.staging = fs.join(fs.parent(path) or ".", paths.redo_folder, assert(fs.name(path)))
    for _, saved in ipairs(read_if_any(opened.staging, options)) do
      if saved.digest == options.digest and not options.is_stale(saved) then
        opened.current[saved.key] = opened.current[saved.key] or saved
      end
    end
  elseif changed > 0 then
    local form = "%d rows of %s were made with another prompt, taxonomy or model; "
      .. "give --redo to replace them, or name another file"
    run.stop(form:format(changed, path))
  elseif without_digest > 0 then
    run.warn(
      ("%d rows of %s do not say how they were made; they are kept unless you give --redo"):format(without_digest, path)
    )
  end
  for _, saved in pairs(opened.current) do
    served_model.record(not saved.is_edited and saved.row.served_model or nil)
  end
  if #stale > 0 then
    rewrite(path, opened.all, stale)
    local form = "%d stale rows of %s were moved to %s, since the papers and transcripts no longer have their ideas"
    run.warn(form:format(#stale, path, paths.superseded))
  end
  return setmetatable(opened, { __index = ResultFile })
end

---Appends a row. If it fills a pending row, it keeps the other fields of that one.
---@param key string
---@param row table
function ResultFile:add(key, row)
  for name, value in pairs(self.pending[key] and self.pending[key].row or {}) do
    if row[name] == nil then
      row[name] = value
    end
  end
  jsonl.append(self.staging or self.path, row)
end

---@param all { key: string, is_pending: boolean }[]
---@return table[] kept Without the pending rows that a later row has filled.
local function without_filled(all)
  local is_filled, kept = {}, {}
  for _, saved in ipairs(all) do
    is_filled[saved.key] = not saved.is_pending
  end
  for _, saved in ipairs(all) do
    kept[#kept + 1] = not (saved.is_pending and is_filled[saved.key]) and saved or nil
  end
  return kept
end

---Swaps the new rows for the outdated ones all at once, so that the file never mixes two prompts or models.
---@param self ideas.ResultFile
---@param ideas ideas.StudyIdea[]
---@param pending_row? fun(collected: ideas.StudyIdea): table
local function replace_outdated(self, ideas, pending_row)
  local kept, moved, is_done, is_replaced, new, missing = {}, {}, {}, {}, 0, 0
  for _, saved in ipairs(read_if_any(self.path, self.options)) do
    local is_old = is_outdated(saved, self.options.digest)
    table.insert(is_old and moved or kept, saved)
    is_replaced[saved.key] = is_replaced[saved.key] or is_old
    is_done[saved.key] = is_done[saved.key] or not (is_old or saved.is_pending)
  end
  for _, saved in ipairs(read_if_any(self.staging, self.options)) do
    local is_kept = saved.digest == self.options.digest and not (is_done[saved.key] or self.options.is_stale(saved))
    table.insert(is_kept and kept or moved, saved)
    is_done[saved.key], new = is_done[saved.key] or is_kept, new + (is_kept and 1 or 0)
  end
  for _, study_idea in ipairs(ideas) do
    if is_replaced[study_idea.id] and not is_done[study_idea.id] then
      missing = missing + 1
      kept[#kept + 1] = pending_row
          and study_idea.is_only_annotated
          and { key = study_idea.id, is_pending = true, row = pending_row(study_idea) }
        or nil
    end
  end
  if new > 0 and (missing == 0 or run.may_overwrite()) then
    rewrite(self.path, without_filled(kept), moved)
    fs.remove(self.staging)
    run.log(("%d old rows of %s were moved to %s"):format(#moved, self.path, paths.superseded))
  elseif missing > 0 then
    local form = "%s stays as it was, since %d of its rows have no replacement yet; "
      .. "give --redo again to continue, or add --overwrite to keep only the new rows"
    run.warn(form:format(self.path, missing))
  end
end

---Finishes a `--redo` that is complete, and drops the pending rows that have been filled.
---@param ideas ideas.StudyIdea[] All the study's ideas, regardless of `--limit`.
---@param pending_row? fun(collected: ideas.StudyIdea): table A pending row, for an idea that only this file holds.
function ResultFile:close(ideas, pending_row)
  if self.staging then
    replace_outdated(self, ideas, pending_row)
  elseif next(self.pending) then
    local all = self.options.read(self.path, true)
    local kept = without_filled(all)
    if #kept < #all then
      rewrite(self.path, kept, {})
    end
  end
end

return result_file
