local fs = require("warrant.fs")
local json = require("warrant.json")
local run = require("warrant.run")
local sealed = require("warrant.sealed")
local store = require("audit.store")

---@type warrant.Command
return {
  about = "Name each cocoon that was edited, removed or slipped in",
  flags = {
    store = store.flag,
    head = { help = "a head that you kept, which shows a ledger that was shortened or rewritten" },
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
    table.insert(lines, ("%d entries, %s"):format(verdict.entries, count == 0 and "all intact" or "NOT intact"))
    if verdict.adopted > 0 then
      table.insert(
        lines,
        ("%d of them were there before the ledger, and are sealed as they were found"):format(verdict.adopted)
      )
    end
    if verdict.drafted then
      table.insert(
        lines,
        ("the writer of %s was killed at its last step; the next write ends it"):format(verdict.drafted)
      )
    end
    lines[#lines + 1] = verdict.head_seq and ("your head is that of entry %d"):format(verdict.head_seq)
    lines[#lines + 1] = verdict.head and "head " .. verdict.head
    if count == 0 and verdict.head and not flags.head then
      run.log("Keep the head elsewhere. Only --head shows a ledger that was shortened or rewritten.")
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
