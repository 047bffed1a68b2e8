---A JSONL file of paid work with one row for each idea, such as annotations. It is added to as work goes on.

local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local places = require("ideas.places")
local run = require("warrant.run")

local ledger = {}

---@class ideas.Saved
---@field key string
---@field digest? string Of the prompts and the model. Another tool's rows have none.
---@field row table As the file has it.
---@field fields? table The same, whatever their spelling.

---@class ideas.Ledger
---@field path string
---@field current table<string, ideas.Saved> By key.
---@field outdated table<ideas.Saved, true>
---@field all ideas.Saved[]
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

---Stops the run if rows were made under another digest, unless they are to be redone.
---@param path string
---@param read fun(path: string): ideas.Saved[]
---@param digest string
---@param redo boolean
---@return ideas.Ledger
function ledger.open(path, read, digest, redo)
  local opened = setmetatable(
    { path = path, current = {}, outdated = {}, lock = ledger.lock(path) },
    { __index = Ledger }
  )
  local changed, foreign = 0, 0
  opened.all = fs.exists(path) and read(path) or {}
  for _, saved in ipairs(opened.all) do
    changed = changed + (saved.digest and saved.digest ~= digest and 1 or 0)
    foreign = foreign + (saved.digest and 0 or 1)
    if redo and saved.digest ~= digest then
      opened.outdated[saved] = true
    else
      opened.current[saved.key] = saved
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
  return opened
end

---Marks the row of an idea that has changed.
---@param key string
function Ledger:retire(key)
  self.outdated[self.current[key]], self.current[key] = true, nil
end

---The first row that arrives moves all outdated ones away, so that the file never mixes two studies, and a run that
---cannot reach its model changes nothing.
---@param row table
function Ledger:add(row)
  if next(self.outdated) then
    local kept = {}
    for _, saved in ipairs(self.all) do
      if self.outdated[saved] then
        ledger.supersede(assert(fs.name(self.path)), saved.row)
      else
        table.insert(kept, saved.row)
      end
    end
    self.outdated = {}
    jsonl.write(self.path, kept)
  end
  jsonl.append(self.path, row)
end

return ledger
