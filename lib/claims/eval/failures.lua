-- Keeps a command from replacing a result file when some of its items failed.

local fs = require("warrant.fs")
local lists = require("claims.lists")
local run = require("warrant.run")

local failures = {}

---@param rows table[]
---@return integer
function failures.count(rows)
  return #lists.filter(rows, function(row)
    return row.error
  end)
end

---Whether a file that is made of these rows may be written. What failed items would have added is missing from it,
---with nothing to show that, so it stays in the run's folder.
---@param rows table[]
---@param path? string
---@return boolean
function failures.may_write(rows, path)
  local failed = path and failures.count(rows) or 0
  if failed > 0 then
    local outcome = fs.exists(path --[[@as string]]) and "is left as it was" or "is not written"
    run.warn(("%s %s, since %d of %d items failed"):format(path, outcome, failed, #rows))
  end
  return path ~= nil and failed == 0
end

return failures
