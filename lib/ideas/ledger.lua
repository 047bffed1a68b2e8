---A JSONL file of paid work with one row for each idea, such as annotations. It is added to as work goes on.

local fs = require("warrant.fs")
local intake = require("intake")
local jsonl = require("warrant.jsonl")
local places = require("ideas.places")
local records = require("warrant.records")
local run = require("warrant.run")

local ledger = {}

---@class ideas.Saved
---@field key string
---@field paper_id string
---@field digest? string Of the prompts and the model. Another tool's rows have none.
---@field is_imported boolean Its idea came in another tool's file, and not from a paper or an episode here.
---@field is_pending boolean It holds no result yet.
---@field row table As the file has it.
---@field fields? table The same, whatever their spelling.

---@class ideas.Ledger
---@field path string
---@field current table<string, ideas.Saved> By key.
---@field outdated table<ideas.Saved, true>
---@field all ideas.Saved[]
---@field read fun(path: string): ideas.Saved[]
---@field stand_ins table<string, table> By key: pending rows that take the place of outdated ones.
---@field has_filled? boolean A pending row in the file has been given its result.
---@field pending table<string, true> By key.
---@field lock? warrant.Lock
local Ledger = {}

---Waits until no other process is adding to the file, and keeps it until the run ends.
---@param path string
---@return warrant.Lock?
function ledger.lock(path)
  local name = "ideas " .. (fs.name(path) or path)
  local lock = run.lock(name, { wait = false })
  if not lock then
    run.log(("another process is adding to %s, so this one waits"):format(path))
  end
  return lock or run.lock(name)
end

---Keeps a row that is being replaced.
---@param name string Of a file.
---@param row table
function ledger.supersede(name, row)
  jsonl.append(fs.join(places.superseded, name), row)
end

---Streams the rows of such a file, with their lines. One that is only read may have any format of `warrant.records`.
---@param path string
---@param fields string[] As for `records.rows`.
---@param may_be_torn? boolean It is JSONL that is added to, whose last line a kill may have left half-written.
---@return fun(): any, integer
function ledger.rows(path, fields, may_be_torn)
  return may_be_torn and jsonl.rows(path, { resume = true }) or records.rows(path, { fields = fields })
end

---@param row table Of a run.
---@return boolean
function ledger.is_done(row)
  return not row.error
end

---@param rows table[] Of a run, with `is_new` on those that it did itself.
---@param state string Such as "ideas are labelled".
---@return string
function ledger.progress(rows, state)
  local done, new = 0, 0
  for _, row in ipairs(rows) do
    done, new = done + (row.error and 0 or 1), new + (row.is_new and not row.error and 1 or 0)
  end
  run.record({ done = done, new = new })
  local rest = done < #rows and (" The same command tries the other %d again."):format(#rows - done) or ""
  return ("%d of %d %s, %d of them new.%s"):format(done, #rows, state, new, rest)
end

---A result is appended, and the pending row that it fills stays in the file until the run ends.
---@generic T: ideas.Saved
---@param all T[]
---@return T[]
function ledger.without_filled(all)
  local is_filled, kept = {}, {}
  for _, saved in ipairs(all) do
    is_filled[saved.key] = not saved.is_pending
  end
  for _, saved in ipairs(all) do
    kept[#kept + 1] = not (saved.is_pending and is_filled[saved.key]) and saved or nil
  end
  return kept
end

---@class ideas.LedgerOptions
---@field lock? warrant.Lock From `ledger.lock`.
---@field digest string
---@field redo boolean
---@field read fun(path: string): ideas.Saved[]
---@field is_stale fun(saved: any): boolean Such rows are moved away at once, since no model can mend them.

---Stops the run if rows were made under another digest, unless they are to be redone.
---@param path string
---@param options ideas.LedgerOptions
---@return ideas.Ledger
function ledger.open(path, options)
  local read, digest, redo = options.read, options.digest, options.redo
  if intake.format(path) == "sheet" or intake.is_array(path) then
    run.misuse(("rows cannot be added to %s, which is no JSONL; name a .jsonl file"):format(path))
  end
  local opened = setmetatable({
    path = path,
    read = read,
    all = {},
    current = {},
    outdated = {},
    pending = {},
    stand_ins = {},
    lock = options.lock,
  }, { __index = Ledger })
  local changed, foreign, stale = 0, 0, {}
  for _, saved in ipairs(fs.exists(path) and read(path) or {}) do
    local is_gone = options.is_stale(saved)
    table.insert(is_gone and stale or opened.all, saved)
    if not is_gone and saved.is_pending then
      opened.pending[saved.key] = true
    elseif not is_gone then
      changed = changed + (saved.digest and saved.digest ~= digest and 1 or 0)
      foreign = foreign + (saved.digest and 0 or 1)
      if redo and saved.digest ~= digest then
        opened.outdated[saved] = true
      else
        opened.current[saved.key] = saved
      end
    end
  end
  if changed > 0 and not redo then
    local form =
      "%d rows of %s were made with another prompt, taxonomy or model; --redo replaces them, or name another file"
    run.stop(form:format(changed, path))
  elseif foreign > 0 and not redo then
    run.warn(
      ("%d rows of %s do not say how they were made; they are kept, and --redo replaces them"):format(foreign, path)
    )
  end
  if #stale > 0 then
    opened:rewrite(opened.all, stale)
    local form = "%d stale rows of %s, of ideas that the papers and transcripts no longer have, are moved to %s"
    run.warn(form:format(#stale, path, places.superseded))
  end
  return opened
end

---@param kept { row: table }[]
---@param moved ideas.Saved[]
function Ledger:rewrite(kept, moved)
  local rows = {}
  for _, saved in ipairs(moved) do
    ledger.supersede(assert(fs.name(self.path)), saved.row)
  end
  for position, saved in ipairs(kept) do
    rows[position] = saved.row
  end
  jsonl.write(self.path, rows)
end

---Marks the row of an idea that has changed.
---@param key string
function Ledger:retire(key)
  self.outdated[self.current[key]], self.current[key] = true, nil
end

---The first row that arrives moves all outdated ones away, so that the file never mixes two studies, and a run that
---cannot reach its model keeps them.
---@param key string
---@param row table
function Ledger:add(key, row)
  if next(self.outdated) then
    local kept, moved = {}, {}
    for _, saved in ipairs(self.all) do
      table.insert(self.outdated[saved] and moved or kept, saved)
      if self.outdated[saved] and self.stand_ins[saved.key] and not self.pending[saved.key] then
        table.insert(kept, { row = self.stand_ins[saved.key] })
        self.pending[saved.key] = true
      end
    end
    self.outdated = {}
    self:rewrite(kept, moved)
  end
  jsonl.append(self.path, row)
  self.has_filled = self.has_filled or self.pending[key]
end

---Drops the pending rows that have been filled.
function Ledger:tidy()
  if self.has_filled then
    self:rewrite(self.read(self.path), {})
  end
end

return ledger
