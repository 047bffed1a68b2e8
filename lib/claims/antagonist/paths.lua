-- The default corpus and output file of `claims antagonist`.

local fs = require("warrant.fs")
local run = require("warrant.run")
local stored_runs = require("claims.eval.stored_runs")

local paths = {}

---@param flags table
---@param evaluation? warrant.StoredRun
---@return string?
function paths.corpus(flags, evaluation)
  local path = flags.corpus or stored_runs.corpus_of(evaluation)
  if path or flags.rules ~= "calibrated" then
    return path
  elseif evaluation and evaluation.manifest.provenance then
    run.stop(("the corpus of the evaluation %s has changed or is gone; give --corpus"):format(evaluation.id))
  end
  run.warn("the corpus of these rows is unknown, so no rule can read their documents; give --corpus")
end

---A run with a limit or a shard must not replace the flags of the whole input, so its file goes in the run's folder.
---@param input string
---@param count integer How many rows the input has.
---@return string
function paths.output(input, count)
  local scope = run.provenance()
  local is_partial = type(scope.shard) == "string" or math.type(scope.limit) ~= nil and scope.limit < count
  return fs.join(is_partial and run.dir() or fs.parent(input) or "", fs.stem(input) .. "_antagonist_flags.jsonl")
end

return paths
