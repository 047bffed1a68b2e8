-- Reports how many items of a command are done, and how many were left out.

local run = require("warrant.run")

local progress = {}

---@param row table
---@return boolean
function progress.is_done(row)
  return not row.error
end

---@param rows table[] The run's rows. Those that were not saved already have `is_new`.
---@param state string Such as "ideas are labelled".
---@return string
function progress.summary(rows, state)
  local done, new = 0, 0
  for _, row in ipairs(rows) do
    done, new = done + (row.error and 0 or 1), new + (row.is_new and not row.error and 1 or 0)
  end
  run.record({ done = done, new = new })
  local rest = done < #rows and (" Run the command again to retry the other %d."):format(#rows - done) or ""
  return ("%d of %d %s, %d of them new.%s"):format(done, #rows, state, new, rest)
end

---Warns unless the count is 0.
---@param form string Has a `%d` for the count.
---@param count integer
function progress.warn_count(form, count)
  if count > 0 then
    run.warn(form:format(count))
  end
end

return progress
