local antagonist = require("claims.antagonist")
local failures = require("claims.eval.failures")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local lists = require("claims.lists")
local missing_data = require("claims.antagonist.missing_data")
local records = require("warrant.records")
local report = require("claims.antagonist.report")
local run = require("warrant.run")
local settings = require("claims.antagonist.settings")
local sno_rows = require("claims.sno.sno_rows")
local stored_runs = require("claims.eval.stored_runs")
local summary = require("claims.antagonist.summary")
local validate = require("warrant.validate")

---@type claims.Tools, claims.Thresholds, { name: string, check: claims.Rule }[], string, string, boolean
local tools, thresholds, rules, input, output, is_calibrated

---@param flags table
---@param evaluation? warrant.StoredRun
---@return string?
local function corpus_path(flags, evaluation)
  local path = flags.corpus or stored_runs.corpus_of(evaluation)
  if path or flags.rules ~= "calibrated" then
    return path
  elseif evaluation and evaluation.manifest.provenance then
    run.stop(("the corpus of the evaluation %s has changed or is gone; give --corpus"):format(evaluation.id))
  end
  run.warn("the corpus of these rows is unknown, so no rule can read their documents; give --corpus")
end

---A run with a limit or a shard must not replace the flags of the whole input, so its file goes in the run's folder.
---@param path string The input.
---@param count integer How many rows the input has.
---@return string
local function default_output(path, count)
  local scope = run.provenance()
  local is_partial = type(scope.shard) == "string" or math.type(scope.limit) ~= nil and scope.limit < count
  return fs.join(is_partial and run.dir() or fs.parent(path) or "", fs.stem(path) .. "_antagonist_flags.jsonl")
end

---@type warrant.Experiment
return {
  about = "Look for faults in the structured arguments (SNOs) that `claims eval` scored",
  flags = settings.with_flags({
    input = { help = "Rows written by `claims eval` or the Python tool Thinker [default: the latest evaluation]" },
    output = {
      help = "A file for the flagged rows [default: INPUT_antagonist_flags.jsonl; a partial run's goes in its folder]",
    },
    rules = {
      default = "calibrated",
      choices = { "calibrated", "classic" },
      help = "Use the fitted rules, or Thinker's (classic)",
    },
    corpus = { help = "The documents [default: those of the evaluation, if its run is in this workspace]" },
  }),

  items = function(flags)
    local evaluation
    is_calibrated = flags.rules == "calibrated"
    input, evaluation = stored_runs.evaluation(flags.input)
    local items, corpus = sno_rows.read_evaluated(input), corpus_path(flags, evaluation)
    output = flags.output or default_output(input, #items)
    local read = { input, corpus, settings.thresholds_path(flags) }
    run.check_output(flags.output and "--output" or "claims antagonist", output, read)
    thresholds, rules = settings.thresholds(flags), antagonist.rules(flags.rules)
    tools = settings.tools(flags, thresholds, corpus and inputs.corpus(corpus))
    if is_calibrated then
      settings.warn_of_classic_flags(flags)
      settings.warn_of_another_model(tools, thresholds)
    end
    run.record({ missing = missing_data.count(items, tools.corpus, is_calibrated) })
    run.record({ input = input, corpus = corpus or json.null, evaluation = evaluation and evaluation.id or json.null })
    return items
  end,

  row = function(item)
    local findings, unmeasured = antagonist.findings(item.row, rules, tools)
    local issues = antagonist.issues(findings, thresholds.rules)
    local unmeasured_rules = lists.filter(lists.pluck(rules, "name"), function(name)
      return is_calibrated and unmeasured[name]
    end)
    return {
      hypothesis = type(item.row.completion) == "string" and validate.sno(item.row.completion).hypothesis or nil,
      severity = issues[1] and issues[1].severity or json.null,
      issues = issues,
      unmeasured_rules = unmeasured_rules[1] and unmeasured_rules,
      metrics = summary.evaluation_metrics(item.row),
      lacks_documents = is_calibrated and tools.corpus and missing_data.lacks_documents(item.row, tools.corpus) or nil,
      generation_failed = sno_rows.has_failed(item.row),
    }
  end,

  identify = function(item)
    return {
      claim_id = item.row.claim_id,
      is_measured = not (is_calibrated and missing_data.lacks_completion(item.row)),
    }
  end,
  group = "claim_id",
  show = report.flag,

  finish = function(rows)
    local flagged, now = {}, os.date("!%Y-%m-%dT%H:%M:%SZ")
    for _, row in ipairs(rows) do
      if not row.error and #row.issues > 0 then
        row.timestamp = now
        table.insert(flagged, row)
      end
    end
    settings.warn_of_missing_thresholds(lists.pluck(flagged, "issues"), thresholds.rules)
    if not failures.may_write(rows, output) then
      output = fs.join(run.dir(), "partial_flags.jsonl")
    end
    records.write(output, flagged)
    local counts = summary.of(flagged, rows)
    counts.input, counts.output = input, output
    run.record({ output = output, summary = counts })
    return report.overview(counts, rows)
  end,

  lead = summary.rate_order,
  metrics = summary.rates,
}
