local fs = require("warrant.fs")
local json = require("warrant.json")
local run = require("warrant.run")
local sealed = require("warrant.sealed")
local store = require("audit.store")

---@type warrant.Command
return {
  about = "Find each cocoon (sealed record of an answer) that was edited, removed or added without a seal",
  flags = {
    store = store.flag,
    head = { help = "The head (a digest of the ledger) that an earlier verify printed, to detect a rewritten ledger" },
  },
  main = function(flags)
    if not fs.exists(flags.store) then
      run.stop(("there is no store %s"):format(flags.store))
    end
    local verdict, lines = sealed.open(flags.store):verify({ head = flags.head }), {}
    local count = #verdict.problems
    for position, problem in ipairs(verdict.problems) do
      local line = ("%s: %s: %s"):format(
        problem.kind:gsub("_", " "),
        fs.join(flags.store, problem.path),
        problem.message
      )
      lines[position] = line:gsub("%c", " ")
    end
    local entries = verdict.entries == 1 and "1 entry" or verdict.entries .. " entries"
    table.insert(lines, ("%s, %s"):format(entries, count == 0 and "all intact" or "NOT intact"))
    if verdict.adopted > 0 then
      table.insert(
        lines,
        ("%d of them were there before the ledger, and are sealed as they were found"):format(verdict.adopted)
      )
    end
    if verdict.drafted then
      table.insert(
        lines,
        ("the process that wrote %s was killed at its last step; the next write completes it"):format(verdict.drafted)
      )
    end
    lines[#lines + 1] = verdict.head_seq and ("the head that you gave is that of entry %d"):format(verdict.head_seq)
    lines[#lines + 1] = verdict.head and "head " .. verdict.head
    if count == 0 and verdict.head and not flags.head then
      run.log("Save this head outside the store. Only --head with it can later detect a shortened or rewritten ledger.")
    end
    ---@type table<string, any>
    local summary = verdict
    summary.ok, summary.head = count == 0, verdict.head or json.null
    return run.report(
      table.concat(lines, "\n"),
      summary,
      count > 0 and ("problems in the store: %d"):format(count) or nil
    )
  end,
}
