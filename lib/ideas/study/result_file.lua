---A JSONL file of paid work with one row for each idea, such as annotations. It is added to as work goes on.

local backups = require("ideas.study.backups")
local fs = require("warrant.fs")
local intake = require("warrant.intake")
local jsonl = require("warrant.jsonl")
local paths = require("ideas.study.paths")
local run = require("warrant.run")
local served_model = require("ideas.study.served_model")

local result_file = {}

---@class ideas.SavedResult
---@field key string
---@field paper_id string
---@field source string
---@field idea? ideas.Idea
---@field digest? string Of the prompts and the model. Another tool's rows have none.
---@field is_imported boolean Its idea came in another tool's file, and not from a paper or an episode here.
---@field is_pending boolean It holds no result yet.
---@field is_placeholder? boolean Nil if it does not hold its idea.
---@field is_edited? boolean The user has changed its result, which no `--redo` then replaces.
---@field row table As the file has it.
---@field fields? table The same, whatever their spelling.

---@class ideas.ResultFile
---@field path string
---@field options ideas.ResultFileOptions
---@field all ideas.SavedResult[] As it was opened.
---@field current table<string, ideas.SavedResult> By key.
---@field pending table<string, ideas.SavedResult> By key.
---@field staging? string The file that takes new rows while they replace outdated ones.
local Ledger = {}

---Streams the rows of such a file, with their lines. One that is only read may have any format of `warrant.records`.
---@param path string
---@param fields string[] As for `records.rows`.
---@param is_appended_to? boolean It is JSONL that is added to, whose last line a kill may have left half-written.
---@return fun(): any, integer
function result_file.rows(path, fields, is_appended_to)
  return is_appended_to and jsonl.rows(path, { resume = true }) or intake.rows(path, fields)
end

---@class ideas.ResultFileOptions
---@field lock? warrant.Lock From `paths.lock`.
---@field digest string
---@field redo boolean
---@field read fun(path: string): ideas.SavedResult[]
---@field is_stale fun(saved: any): boolean Such rows are moved away at once, since no model can mend them.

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
  return fs.exists(path) and options.read(path) or {}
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

---Stops the run if rows were made under another digest, unless they are to be redone.
---@param path string
---@param options ideas.ResultFileOptions
---@return ideas.ResultFile
function result_file.open(path, options)
  if intake.format(path) == "sheet" or intake.is_array(path, true) then
    run.misuse(("rows cannot be added to %s, which is no JSONL; name a .jsonl file"):format(path))
  end
  local opened = { path = path, options = options, all = {}, current = {}, pending = {} }
  local changed, foreign, stale = 0, 0, {}
  for _, saved in ipairs(read_if_any(path, options)) do
    table.insert(options.is_stale(saved) and stale or opened.all, saved)
  end
  for _, saved in ipairs(opened.all) do
    local is_old = is_outdated(saved, options.digest)
    changed, foreign =
      changed + (is_old and saved.digest and 1 or 0), foreign + (is_old and not saved.digest and 1 or 0)
    if not (saved.is_placeholder or is_old and options.redo) then
      (saved.is_pending and opened.pending or opened.current)[saved.key] = saved
    end
  end
  if changed + foreign > 0 and options.redo then
    opened.staging = fs.join(fs.parent(path) or ".", paths.redo_folder, assert(fs.name(path)))
    for _, saved in ipairs(read_if_any(opened.staging, options)) do
      if saved.digest == options.digest and not options.is_stale(saved) then
        opened.current[saved.key] = opened.current[saved.key] or saved
      end
    end
  elseif changed > 0 then
    local form =
      "%d rows of %s were made with another prompt, taxonomy or model; --redo replaces them, or name another file"
    run.stop(form:format(changed, path))
  elseif foreign > 0 then
    run.warn(
      ("%d rows of %s do not say how they were made; they are kept, and --redo replaces them"):format(foreign, path)
    )
  end
  for _, saved in pairs(opened.current) do
    served_model.record(not saved.is_edited and saved.row.served_model or nil)
  end
  if #stale > 0 then
    rewrite(path, opened.all, stale)
    local form = "%d stale rows of %s, of ideas that the papers and transcripts no longer have, are moved to %s"
    run.warn(form:format(#stale, path, paths.superseded))
  end
  return setmetatable(opened, { __index = Ledger })
end

---A row that fills a pending one keeps that one's other fields.
---@param key string
---@param row table
function Ledger:add(key, row)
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

---Puts the new rows in the place of the outdated ones, all at once, so that the file never mixes two studies.
---@param self ideas.ResultFile
---@param ideas ideas.StudyIdea[]
---@param stand_in? fun(collected: ideas.StudyIdea): table
local function replace_outdated(self, ideas, stand_in)
  local kept, moved, is_done, is_replaced, new, missing = {}, {}, {}, {}, 0, 0
  for _, saved in ipairs(read_if_any(self.path, self.options)) do
    local is_old = is_outdated(saved, self.options.digest)
    table.insert(is_old and moved or kept, saved)
    is_replaced[saved.key] = is_replaced[saved.key] or is_old
    is_done[saved.key] = is_done[saved.key] or not (is_old or saved.is_pending)
  end
  for _, saved in ipairs(read_if_any(self.staging, self.options)) do
    local counts = saved.digest == self.options.digest and not (is_done[saved.key] or self.options.is_stale(saved))
    table.insert(counts and kept or moved, saved)
    is_done[saved.key], new = is_done[saved.key] or counts, new + (counts and 1 or 0)
  end
  for _, collected in ipairs(ideas) do
    if is_replaced[collected.id] and not is_done[collected.id] then
      missing = missing + 1
      kept[#kept + 1] = stand_in
          and collected.is_only_annotated
          and { key = collected.id, is_pending = true, row = stand_in(collected) }
        or nil
    end
  end
  if new > 0 and (missing == 0 or run.may_overwrite()) then
    rewrite(self.path, without_filled(kept), moved)
    fs.remove(self.staging)
    run.log(("%d old rows of %s are moved to %s"):format(#moved, self.path, paths.superseded))
  elseif missing > 0 then
    local form = "%s stays as it was, since %d of its rows have no replacement yet; "
      .. "--redo goes on, and with --overwrite takes the new rows without those"
    run.warn(form:format(self.path, missing))
  end
end

---Ends a `--redo` that is whole, and drops the pending rows that have been filled.
---@param ideas ideas.StudyIdea[] All the study's, whatever the limit.
---@param stand_in? fun(collected: ideas.StudyIdea): table A pending row, for an idea that only this file holds.
function Ledger:close(ideas, stand_in)
  if self.staging then
    replace_outdated(self, ideas, stand_in)
  elseif next(self.pending) then
    local all = self.options.read(self.path)
    local kept = without_filled(all)
    if #kept < #all then
      rewrite(self.path, kept, {})
    end
  end
end

return result_file
