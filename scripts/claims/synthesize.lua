local failures = require("claims.eval.failures")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local jsonl = require("warrant.jsonl")
local judge = require("claims.synthesis.judge")
local lists = require("claims.lists")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local pair_selection = require("claims.synthesis.pair_selection")
local population = require("claims.sno.population")
local refinement = require("claims.synthesis.refinement")
local report = require("claims.synthesis.report")
local run = require("warrant.run")
local settings = require("claims.antagonist.settings")
local text = require("warrant.text")

---@type claims.Member[], claims.SynthesisContext, warrant.Llm
local members, context, model

---The population grows by the accepted SNOs. If several have the same hypothesis, only the first joins.
---@param rows table[]
---@return table[] grown, table[] archived
local function grown_and_archived(rows)
  local grown, archived, first_with = lists.pluck(members, "row"), {}, {}
  for _, row in ipairs(rows) do
    row.duplicate_of = row.accepted and first_with[text.fold(row.hypothesis)] or nil
    if row.accepted and not row.duplicate_of then
      grown[#grown + 1], first_with[text.fold(row.hypothesis)] = row, row.id
    elseif not row.error then
      table.insert(archived, row)
    end
  end
  return grown, archived
end

---Writes the grown population, the rejected attempts and a report.
---@param rows table[]
---@param copy_path? string A second place for the grown population.
local function save(rows, copy_path)
  local files = {}
  for key, name in pairs({ population = "population.jsonl", archive = "archive.jsonl", report = "report.txt" }) do
    files[key] = fs.join(run.dir(), name)
  end
  local grown, archived = grown_and_archived(rows)
  jsonl.write(files.population, grown)
  jsonl.write(files.archive, archived)
  fs.write(files.report, report.all(rows))
  local copy = failures.may_write(rows, copy_path) and copy_path
  if copy then
    jsonl.write(copy, grown)
  end
  files.joined = #grown - #members
  run.record(files)
  run.log(
    ("%d of %d syntheses joined the population, which is in %s"):format(files.joined, #rows, copy or files.population)
  )
  run.log("the report is in " .. files.report)
end

---@type warrant.Experiment
return {
  about = "Have a model reconcile pairs of opposed arguments (SNOs), and revise each result until it passes the checks",
  flags = settings.with_calibrated_flags({
    provider = { required = true, help = "The model that writes, such as local:HuggingFaceTB/SmolLM2-1.7B-Instruct" },
    pairs = { help = "Rows of {a, b} with an optional score [default: those of the latest `claims pairs`]" },
    input = { help = "The SNOs that the pairs name [default: those that `claims pairs` read]" },
    corpus = { help = "The documents [default: those that `claims pairs` read]" },
    population = { help = "Also write the input SNOs and the accepted new ones to this file" },
    least_score = { default = 0.5, min = 0, max = 1, help = "Skip pairs that score below this" },
    least_entanglement = {
      default = 0.3,
      min = 0,
      max = 1,
      help = "Skip pairs that have a smaller share of their cited documents in common",
    },
    refinements = { default = 5, type = "integer", min = 0, help = "The most revisions after the first attempt" },
    max_tokens = {
      type = "integer",
      min = 1,
      help = "The most tokens in one attempt [default: 4096, or 320 for a local model]",
    },
    temperature = {
      type = "number",
      min = 0,
      help = "For sampling [default: the model's own, or 0.6 for a local model]",
    },
  }),

  items = function(flags)
    local files = pair_selection.files(flags)
    run.check_output("--population", flags.population, files)
    local corpus, thresholds = inputs.corpus(files.corpus), settings.thresholds(flags)
    local tools = settings.tools(flags, thresholds, corpus)
    members, model = population.read(files.input, tools), llm.open(flags.provider)
    local chosen = pair_selection.choose(files.pairs, members, corpus, flags)
    if #chosen == 0 then
      run.stop(
        files.pairs .. " has no new pair that shares evidence and reaches --least-score and --least-entanglement"
      )
    end
    settings.warn_of_another_model(tools, thresholds)
    -- Fetches the model now, so that a wrong name is reported before any generation is paid for.
    tools.nli:max_tokens()
    context = judge.context(members, tools, thresholds.rules)
    run.record({ pairs = files.pairs, input = files.input, corpus = files.corpus })
    return chosen
  end,

  row = function(task, flags)
    return refinement.row(task, model, context, flags)
  end,

  identify = function(task)
    return { claim_id = task.id, parents = { task.parents[1].id, task.parents[2].id }, group = task.shared[1].doc_id }
  end,
  group = "group",
  show = report.synthesis,

  finish = function(rows, flags)
    save(rows, flags.population)
    return nil
  end,

  lead = { "acceptance_rate" },
  metrics = {
    acceptance_rate = metrics.mean(function(row)
      return row.accepted == true
    end),
    first_round_acceptance_rate = metrics.mean(function(row)
      return row.accepted == true and row.round_count == 1
    end),
    mean_rounds = metrics.mean("round_count", { better = "lower" }),
    mean_trust = metrics.mean("trust.score"),
  },
}
