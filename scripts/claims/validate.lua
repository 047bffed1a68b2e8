local file_validation = require("claims.train.file_validation")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local records = require("warrant.records")
local run = require("warrant.run")

---@param flags table
---@param is_invalid table<integer, true>
local function write_clean(flags, is_invalid)
  local next_entry = file_validation.lines(flags.file, flags.limit)
  local count = records.write(flags.write_clean, function()
    for entry in next_entry do
      if not is_invalid[entry.position] then
        return entry.written
      end
    end
  end)
  run.log(("%d valid rows are in %s"):format(count, flags.write_clean))
end

---@type warrant.Command
return {
  about = "Check training rows against their claims and documents",
  flags = file_validation.with_flags({
    file = { position = 1, default = file_validation.SAMPLE, help = "Rows of {prompt, completion, metadata}" },
    claims = { help = "The gold claims [default: the claims files in the same folder]" },
    corpus = { help = "The documents [default: corpus.jsonl in the same folder]" },
    write_clean = { help = "Write the rows that have no problem to this file" },
    limit = { type = "integer", min = 1, help = "Check only this many rows, from the first" },
  }),

  main = function(flags)
    local claims, corpus = file_validation.find_sources(flags.file, flags)
    run.check_output("--write-clean", flags.write_clean, { flags.file, corpus, table.unpack(claims) })
    if #claims == 0 then
      run.warn("no claims were found, so the hypothesis (c1) is not compared with the gold claim; give --claims")
    end
    if not corpus then
      run.warn("no corpus was found, so evidence is not looked up; give --corpus")
    end
    local sources = file_validation.sources(claims, corpus and inputs.corpus(corpus), flags)
    local report, output =
      file_validation.of_file(flags.file, sources, flags.limit), fs.join(run.dir(), "problems.jsonl")
    file_validation.show_problems(report.problems, output)
    local valid_rate = report.rows > 0 and 1 - report.invalid / report.rows or json.null
    run.record({
      output = output,
      checked = { hypothesis = #claims > 0, evidence = corpus ~= nil },
      metrics = { rows = report.rows, invalid_rows = report.invalid, valid_rate = valid_rate },
    })
    if flags.write_clean and report.rows > 0 then
      write_clean(flags, report.is_invalid)
    end
    if report.rows == 0 then
      run.stop(flags.file .. " has no rows")
    elseif report.invalid > 0 then
      run.stop(("%d of %d rows have problems"):format(report.invalid, report.rows))
    end
  end,
}
