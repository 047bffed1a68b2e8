local antagonist = require("claims.antagonist")
local failures = require("claims.eval.failures")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local metrics = require("warrant.metrics")
local missing_data = require("claims.antagonist.missing_data")
local records = require("warrant.records")
local report = require("claims.antagonist.report")
local run = require("warrant.run")
local settings = require("claims.antagonist.settings")
local sno_rows = require("claims.sno.sno_rows")
local stored_runs = require("claims.eval.stored_runs")
local validate = require("warrant.validate")

---@type claims.Tools, claims.Thresholds, { name: string, check: claims.Rule }[], string, string, boolean
local tools, thresholds, rules, input, output, is_calibrated

---A row with no completion is in no rate, flagged or not: to count only the flagged ones would inflate it. One whose
---documents are missing cannot be cleared.
---@param holds fun(row: table): boolean
---@return warrant.Metric
local function share(holds)
  return metrics.mean(function(row)
    local is_flagged = holds(row)
    if is_flagged or not row.lacks_documents then
      return is_flagged
    end
  end, { better = "lower", where = "is_measured" })
end

local RATES = {
  action_rate = share(function(row)
    return antagonist.needs_action(row.severity)
  end),
  flag_rate = share(function(row)
    return #row.issues > 0
  end),
  high_rate = share(function(row)
    return row.severity == "HIGH"
  end),
  failed_generation_rate = metrics.mean("generation_failed", { better = "lower" }),
}
local ORDER = { "action_rate", "flag_rate", "high_rate", "failed_generation_rate" }

---The evaluation's figures that a flag carries along.
---@param row table
---@return table
local function metrics_of(row)
  local chirality = type(row.chirality) == "table" and row.chirality or {}
  local validation = type(row.validation) == "table" and row.validation or {}
  return {
    chirality_score = chirality.score or json.null,
    fisher_rao_distance = chirality.fisher_rao_distance or json.null,
    evidence_overlap = chirality.evidence_overlap or json.null,
    polarity_conflict = chirality.polarity_conflict == nil and json.null or chirality.polarity_conflict,
    entailment_score = validation.entailment_score or json.null,
    beta1 = row.beta1 or json.null,
  }
end

---@param flags table
---@param evaluation? warrant.StoredRun
---@return string? path
local function corpus_path(flags, evaluation)
  local path = flags.corpus or stored_runs.corpus_of(evaluation)
  if not path and is_calibrated and evaluation and evaluation.manifest.provenance then
    run.stop(("the corpus of the evaluation %s has changed or is gone; give --corpus"):format(evaluation.id))
  elseif not path and is_calibrated then
    run.warn("the corpus of these rows is unknown, so no document is looked at; give --corpus")
  end
  return path
end

---@param count integer Of all the items.
---@return boolean
local function is_partial(count)
  local scope = run.provenance()
  return type(scope.shard) == "string" or math.type(scope.limit) ~= nil and scope.limit < count
end

---@type warrant.Experiment
return {
  about = "Flag what is wrong with evaluated SNOs",
  flags = settings.with_flags({
    input = { help = "rows of `claims eval`, or of Thinker [default: the latest evaluation]" },
    output = {
      help = "a file for the flags [default: INPUT_antagonist_flags.jsonl; with a limit or shard, in the run's folder]",
    },
    rules = { default = "calibrated", choices = { "calibrated", "classic" } },
    corpus = { help = "the documents [default: those of the evaluation, if this workspace has its run]" },
  }),

  items = function(flags)
    local evaluation
    is_calibrated = flags.rules == "calibrated"
    input, evaluation = stored_runs.evaluation(flags.input)
    local items, corpus = sno_rows.read_evaluated(input), corpus_path(flags, evaluation)
    output = flags.output or fs.join(fs.parent(input) or "", fs.stem(input) .. "_antagonist_flags.jsonl")
    -- A limit or a shard must not replace the flags of the whole input.
    if not flags.output and is_partial(#items) then
      output = fs.join(run.dir(), assert(fs.name(output)))
    end
    local read = { input, corpus, settings.thresholds_path(flags) }
    run.check_output(flags.output and "--output" or "claims antagonist", output, read)
    thresholds, rules = settings.thresholds(flags), antagonist.rules(flags.rules)
    tools = settings.tools(flags, thresholds, corpus and inputs.corpus(corpus))
    if is_calibrated then
      settings.warn_of_classic_flags(flags)
      settings.warn_of_another_model(tools, thresholds)
    end
    run.record({ missing = missing_data.survey(items, tools.corpus, is_calibrated) })
    run.record({ input = input, corpus = corpus or json.null, evaluation = evaluation and evaluation.id or json.null })
    return items
  end,

  row = function(item)
    local issues = antagonist.issues(antagonist.findings(item.row, rules, tools), thresholds.rules)
    return {
      hypothesis = type(item.row.completion) == "string" and validate.sno(item.row.completion).hypothesis or nil,
      severity = issues[1] and issues[1].severity or json.null,
      issues = issues,
      metrics = metrics_of(item.row),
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
    local flagged, issues, rates, now = {}, {}, {}, os.date("!%Y-%m-%dT%H:%M:%SZ")
    for _, row in ipairs(rows) do
      if not row.error and #row.issues > 0 then
        row.timestamp = now
        table.insert(flagged, row)
        table.insert(issues, row.issues)
      end
    end
    settings.warn_of_missing_thresholds(issues, thresholds.rules)
    if not failures.may_publish(rows, output) then
      output = fs.join(run.dir(), "partial_flags.jsonl")
    end
    records.write(output, flagged)
    local summary = report.summary(flagged, rows)
    for position, name in ipairs(ORDER) do
      rates[position] = { name = name, estimate = RATES[name]:over(rows, { group = "claim_id" }) }
    end
    summary.input, summary.output = input, output
    summary.flag_rate = RATES.flag_rate:over(rows).value or json.null
    run.record({ output = output, summary = summary })
    return report.overview(summary, rates)
  end,

  lead = ORDER,
  metrics = RATES,
}
