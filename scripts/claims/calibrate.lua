local antagonist = require("claims.antagonist")
local chirality = require("claims.chirality")
local evaluation = require("claims.evaluation")
local file = require("claims.calibration.file")
local fit = require("claims.calibration.fit")
local fs = require("warrant.fs")
local inputs = require("claims.inputs")
local run = require("warrant.run")
local settings = require("claims.antagonist.settings")
local tables = require("claims.calibration.tables")
local tasks = require("claims.tasks")
local twins = require("claims.calibration.twins")

local SETS = { "calibrated", "classic" }
local ADOPTED = "lib/claims/thresholds.lua"

---@type claims.Claim[], claims.Tools, claims.Thresholds, warrant.Vector?
local claims, tools, in_use, variance
local rules = {}

---@type fun(group: string): table<string, number>
local held_out

---@param row table
---@param set string
---@return claims.Example
local function example_of(row, set)
  return { kind = row.kind, is_faulty = row.is_faulty, group = row.group, findings = row.findings[set] }
end

---@type { name: string, prefix: string, judge: claims.Judge }[]
local JUDGES = {
  {
    name = "calibrated",
    prefix = "",
    judge = function(row)
      return fit.is_flagged(example_of(row, "calibrated"), in_use.rules)
    end,
  },
  {
    name = "classic",
    prefix = "classic_",
    judge = function(row)
      return fit.is_flagged(example_of(row, "classic"), in_use.rules)
    end,
  },
  {
    name = "refitted",
    prefix = "refitted_",
    judge = function(row)
      return fit.is_flagged(example_of(row, "calibrated"), held_out(row.group))
    end,
  },
}

---@return table<string, warrant.Metric>
local function all_metrics()
  local all = {}
  for _, entry in ipairs(JUDGES) do
    for _, measure in ipairs(tables.measures) do
      all[entry.prefix .. measure.name] = measure.of(entry.judge)
    end
  end
  return all
end

---@param rows table[]
---@param flags table
---@return string path, string note
local function write_thresholds(rows, flags)
  local examples, fitted_names = {}, {}
  for position, row in ipairs(rows) do
    examples[position] = example_of(row, "calibrated")
  end
  held_out = fit.held_out(examples, in_use.rules, flags.false_alarms)
  local fitted, is_fitted = fit.thresholds(examples, in_use.rules, flags.false_alarms)
  local content = file.text({ nli = tools.nli.name, claims_sha256 = inputs.digest(claims), rules = fitted }, is_fitted)
  local path = fs.join(run.dir(), "thresholds.lua")
  fs.write(path, content)
  for _, copy in pairs({ flags.write_thresholds, flags.adopt and ADOPTED or nil }) do
    fs.write(copy, content)
  end
  for _, rule in ipairs(rules.calibrated) do
    fitted_names[#fitted_names + 1] = is_fitted[rule.name] and rule.name or nil
  end
  run.record({ thresholds = fitted, fitted = fitted_names })
  if #fitted_names == 0 then
    run.warn(
      ("no threshold was fitted: a rule needs scores of %d sound and faulty SNOs each"):format(fit.fewest_scores)
    )
  end
  path = flags.write_thresholds or path
  local advice = ("To adopt them, run again with --adopt, or copy that file to %s."):format(ADOPTED)
  return path,
    ("The thresholds are in %s.\n%s"):format(path, flags.adopt and "They are adopted in " .. ADOPTED or advice)
end

---@type warrant.Experiment
return {
  about = "Test the antagonist's rules on sound SNOs and faulty twins, and fit their thresholds",
  flags = settings.with_flags({
    claims = { default = "data/claims/claims.jsonl", help = "claims with gold evidence" },
    corpus = { default = "data/claims/corpus.jsonl", help = "rows of {doc_id, title, abstract}" },
    false_alarms = { default = 0.12, min = 0, max = 1, help = "the share of sound SNOs that the fit may flag" },
    write_thresholds = { help = "a Lua file for the fitted thresholds, besides the one in the run's folder" },
    adopt = { default = false, help = "also write them to " .. ADOPTED .. ", where the antagonist finds them" },
  }),

  items = function(flags)
    for _, path in ipairs(flags.write_thresholds and { flags.claims, flags.corpus } or {}) do
      if fs.is_same(path, flags.write_thresholds) then
        run.stop(("--write-thresholds would overwrite %s, which this run reads"):format(path))
      end
    end
    claims, in_use = inputs.claims(flags.claims), settings.thresholds(flags)
    inputs.by_id(claims)
    tools = settings.tools(flags, in_use, inputs.corpus(flags.corpus))
    for _, set in ipairs(SETS) do
      rules[set] = antagonist.rules(set)
    end
    local plan = twins.plan(claims, tools.corpus)
    if #plan == 0 then
      run.stop(flags.claims .. " has no claim whose evidence has a label and sentences")
    end
    variance = chirality.variance(claims, tools.embedder)
    return plan
  end,

  row = function(twin)
    local completion = twins.completion(twin, claims, tools)
    if not completion then
      return {}
    end
    local evaluated, findings = evaluation.of_completion(completion, twin.claim, tools, variance), {}
    evaluated.claim_id = twin.claim.id
    for _, set in ipairs(SETS) do
      findings[set] = antagonist.findings(evaluated, rules[set], tools)
    end
    return { completion = completion, findings = findings }
  end,

  identify = function(twin)
    -- Claims about one document are not independent: SciFact has many with their own negations.
    local group = tasks.gold_ids(twin.claim)[1]
    return { claim_id = twin.claim.id, kind = twin.kind, is_faulty = twin.is_faulty, group = group }
  end,
  group = "group",

  finish = function(all_rows, flags)
    local rows, by_rule = {}, {}
    for _, row in ipairs(all_rows) do
      rows[#rows + 1] = row.completion and row or nil
    end
    local path, note = write_thresholds(rows, flags)
    for _, set in ipairs(SETS) do
      for _, rule in ipairs(rules[set]) do
        table.insert(by_rule, tables.rule_figures(rows, set, rule.name, in_use.rules))
      end
    end
    local is_in_sample = in_use.claims_sha256 == inputs.digest(claims)
    run.record({ rules = by_rule, thresholds_file = path, in_sample = is_in_sample })
    return table.concat({
      "The share of SNOs on which each rule fires, at any severity:",
      tables.of_rules(by_rule),
      tables.of_sets(rows, JUDGES),
      "calibrated: the thresholds in use"
        .. (is_in_sample and ", which were fitted on these very claims" or "")
        .. (in_use.nli ~= tools.nli.name and ", which were fitted for another NLI model" or ""),
      ("refitted: fitted here, and measured by %d-fold cross-validation\n"):format(fit.folds),
      note,
    }, "\n")
  end,

  metrics = all_metrics(),
}
