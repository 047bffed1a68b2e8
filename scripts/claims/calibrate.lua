local antagonist = require("claims.antagonist")
local chirality = require("claims.eval.chirality")
local failures = require("claims.eval.failures")
local figures = require("warrant.figures")
local fit = require("claims.antagonist.calibration.fit")
local gold_labels = require("claims.sno.gold_labels")
local inputs = require("claims.datasets.inputs")
local metrics = require("warrant.metrics")
local population = require("claims.sno.population")
local report = require("claims.antagonist.calibration.report")
local run = require("warrant.run")
local scoring = require("claims.eval.scoring")
local settings = require("claims.antagonist.settings")
local test_snos = require("claims.antagonist.calibration.test_snos")
local thresholds_file = require("claims.antagonist.calibration.thresholds_file")
local trust = require("claims.sno.trust")

local SETS = { "calibrated", "classic" }

---@type claims.Claim[], claims.Tools, claims.Thresholds, warrant.Vector?, claims.NearestTrusted
local claims, tools, in_use, variance, nearest
local rules = {}

---The kinds of SNO that were made. `finish` fills it before any metric is taken.
---@type table<string, true>
local kinds = {}

---@type (fun(group: string): table<string, number>)?
local held_out

---@param row table
---@param set string
---@return claims.Example
local function example_of(row, set)
  return { kind = row.kind, is_faulty = row.is_faulty, group = row.group, findings = row.findings[set] }
end

---@type claims.Judge[]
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
      return held_out and fit.is_flagged(example_of(row, "calibrated"), held_out(row.group))
    end,
    is_ready = function()
      return held_out ~= nil
    end,
  },
}

---@param row table
---@return boolean
local function is_sound(row)
  return not row.is_faulty
end

---Novelty is measured against the supported claims, and so knows a little of the labels.
local TRUST = {
  trust_auc = metrics.auc("trust", is_sound, { where = report.has_twin }),
  trust_auc_without_novelty = metrics.auc("trust_without_novelty", is_sound, { where = report.has_twin }),
}

---@param rows table[]
---@return string
local function trust_line(rows)
  local with, without =
    TRUST.trust_auc:over(rows, { group = "group" }), TRUST.trust_auc_without_novelty:over(rows, { group = "group" })
  local form = "Trust ranks sound SNOs above faulty ones with AUC %s, and without novelty %s.\n"
  return form:format(figures.estimate(with), figures.estimate(without))
end

---@return table<string, warrant.Metric>
local function all_metrics()
  local all = {}
  for name, metric in pairs(TRUST) do
    all[name] = metric
  end
  for _, entry in ipairs(JUDGES) do
    for _, measure in ipairs(report.measures) do
      all[entry.prefix .. measure.name] = measure.of(entry, kinds)
    end
  end
  return all
end

---What each column of the table stands for.
---@param is_in_sample boolean
---@return string
local function legend(is_in_sample)
  local lines = {
    "calibrated: the thresholds in use"
      .. (is_in_sample and ", which were fitted on these very claims" or "")
      .. (in_use.nli ~= tools.nli.name and ", which were fitted for another NLI model" or ""),
  }
  if not variance then
    table.insert(lines, ("classic: without chirality, which needs %d claims"):format(chirality.fewest_claims))
  end
  local refitted = held_out and "fitted here, and measured by %d-fold cross-validation; unfitted rules are unchanged"
    or "not measured, since there are too few SNOs to fit in each of %d folds"
  table.insert(lines, "refitted: " .. refitted:format(fit.folds))
  return table.concat(lines, "\n") .. "\n"
end

---A fault that never changes its SNO would otherwise show only as an n of 0.
---@param all_rows table[]
local function warn_of_idle_faults(all_rows)
  local idle, is_told = {}, {}
  for _, row in ipairs(all_rows) do
    if not (kinds[row.kind] or is_told[row.kind]) then
      idle[#idle + 1], is_told[row.kind] = row.kind, true
    end
  end
  if #idle > 0 then
    run.warn("faults that gave no changed SNO, and so are not measured: " .. table.concat(idle, ", "))
  end
end

---@type warrant.Experiment
return {
  about = "Test the antagonist's rules on sound SNOs and faulty twins, and fit their thresholds",
  flags = settings.with_flags({
    claims = { default = "data/claims/claims.jsonl", help = "claims with gold evidence" },
    corpus = { default = "data/claims/corpus.jsonl", help = "rows of {doc_id, title, abstract}" },
    false_alarms = { default = 0.12, min = 0, max = 1, help = "the share of sound SNOs that the fit may flag" },
    write_thresholds = { help = "a Lua file for the fitted thresholds, besides the one in the run's folder" },
    adopt = { default = false, help = "also write them to " .. settings.adopted .. ", which the antagonist reads" },
  }),

  items = function(flags)
    local read = { flags.claims, flags.corpus, settings.thresholds_path(flags) }
    run.check_output("--write-thresholds", flags.write_thresholds, read)
    run.check_output("--adopt", flags.adopt and settings.adopted or nil)
    claims, in_use = inputs.claims(flags.claims), settings.thresholds(flags)
    inputs.by_id(claims)
    tools = settings.tools(flags, in_use, inputs.corpus(flags.corpus))
    for _, set in ipairs(SETS) do
      rules[set] = antagonist.rules(set)
    end
    local plan, left_out = test_snos.plan(claims, tools.corpus)
    if #plan == 0 then
      run.stop(flags.claims .. " has no claim whose evidence has a label and sentences")
    end
    run.record({ left_out = left_out })
    variance = chirality.variance(claims, tools.embedder)
    nearest = population.nearest_among(population.supported(claims), tools.embedder)
    return plan
  end,

  row = function(twin)
    local completion = test_snos.completion(twin, claims, tools)
    if not completion then
      return {}
    end
    local evaluated, findings = scoring.of_completion(completion, twin.claim, tools, variance, nearest), {}
    evaluated.claim_id = twin.claim.id
    local unmeasured = {}
    for _, set in ipairs(SETS) do
      findings[set], unmeasured[set] = antagonist.findings(evaluated, rules[set], tools)
    end
    local judged = type(evaluated.trust) == "table" and evaluated.trust or nil
    local without_novelty = judged and trust.with(judged, "novelty")
    return {
      completion = completion,
      findings = findings,
      unmeasured = unmeasured,
      trust = judged and judged.score,
      trust_passes = judged and trust.passes_unlabelled(judged),
      trust_without_novelty = without_novelty and without_novelty.score,
    }
  end,

  identify = function(twin)
    -- Claims about one document are not independent: SciFact has many with their own negations.
    local group = gold_labels.document_ids(twin.claim)[1]
    return { claim_id = twin.claim.id, kind = twin.kind, is_faulty = twin.is_faulty, group = group }
  end,
  pair_by = function(twin)
    return { twin.claim.text, twin.kind }
  end,
  group = "group",

  finish = function(all_rows, flags)
    local examples, findings, by_rule, failed = {}, {}, {}, failures.failures(all_rows)
    for _, row in ipairs(all_rows) do
      kinds[row.kind] = report.has_twin(row) or kinds[row.kind]
      if row.completion then
        table.insert(examples, example_of(row, "calibrated"))
        table.move({ row.findings.calibrated, row.findings.classic }, 1, 2, #findings + 1, findings)
      end
    end
    warn_of_idle_faults(all_rows)
    settings.warn_of_missing_thresholds(findings, in_use.rules)
    for _, set in ipairs(SETS) do
      for _, rule in ipairs(rules[set]) do
        table.insert(by_rule, report.rule_figures(all_rows, set, rule.name, in_use.rules))
      end
    end
    local digest = inputs.digest(claims)
    local is_in_sample = in_use.claims_sha256 == digest
    run.record({ rules = by_rule, in_sample = is_in_sample })
    local note = thresholds_file.save(
      { examples = examples, in_use = in_use, nli = tools.nli.name, claims_sha256 = digest, failed = failed },
      flags
    )
    held_out = fit.held_out(examples, in_use.rules, flags.false_alarms)
    return table.concat({
      "The share of SNOs on which each rule fires, at any severity:",
      report.of_rules(by_rule),
      report.of_sets(all_rows, JUDGES, kinds),
      legend(is_in_sample),
      trust_line(all_rows),
      note,
    }, "\n")
  end,

  metrics = all_metrics(),
}
