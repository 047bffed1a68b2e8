local antagonist = require("claims.antagonist")
local chirality = require("claims.eval.chirality")
local failures = require("claims.eval.failures")
local fit = require("claims.antagonist.calibration.fit")
local gold_labels = require("claims.sno.gold_labels")
local inputs = require("claims.datasets.inputs")
local measures = require("claims.antagonist.calibration.measures")
local population = require("claims.sno.population")
local report = require("claims.antagonist.calibration.report")
local run = require("warrant.run")
local scoring = require("claims.eval.scoring")
local settings = require("claims.antagonist.settings")
local test_snos = require("claims.antagonist.calibration.test_snos")
local saving = require("claims.antagonist.calibration.saving")
local trust = require("claims.sno.trust")

local SETS = { "calibrated", "classic" }

---@type claims.Claim[], claims.Tools, claims.Thresholds, warrant.Vector?, claims.NearestTrusted
local claims, tools, in_use, variance, nearest
local rules, state = {}, measures.state

---@type warrant.Experiment
return {
  about = "Test the antagonist's rules on arguments with known faults, and fit their thresholds",
  flags = settings.with_flags({
    claims = { default = "data/claims/claims.jsonl", help = "The claims, with their gold labels and evidence" },
    corpus = { default = "data/claims/corpus.jsonl", help = "Rows of {doc_id, title, abstract}" },
    false_alarms = {
      default = 0.12,
      min = 0,
      max = 1,
      help = "The largest share of correct arguments that may be flagged",
    },
    write_thresholds = { help = "Also write the fitted thresholds to this Lua file" },
    adopt = { default = false, help = ("Save the fitted thresholds as %s, and use them"):format(settings.adopted) },
  }),

  items = function(flags)
    local read = { flags.claims, flags.corpus, settings.thresholds_path(flags) }
    run.check_output("--write-thresholds", flags.write_thresholds, read)
    run.check_output("--adopt", flags.adopt and settings.adopted or nil)
    claims, in_use = inputs.claims(flags.claims), settings.thresholds(flags)
    state.thresholds = in_use.rules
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

  row = function(test)
    local completion = test_snos.completion(test, claims, tools)
    if not completion then
      return {}
    end
    local evaluated, findings = scoring.row(completion, test.claim, tools, variance, nearest), {}
    evaluated.claim_id = test.claim.id
    local unmeasured = {}
    for _, set in ipairs(SETS) do
      findings[set], unmeasured[set] = antagonist.findings(evaluated, rules[set], tools)
    end
    local judged = type(evaluated.trust) == "table" and evaluated.trust or nil
    local without_novelty = judged and trust.with_critique(judged, "novelty")
    return {
      completion = completion,
      findings = findings,
      unmeasured = unmeasured,
      trust = judged and judged.score,
      trust_passes = judged and trust.passes_unlabelled(judged),
      trust_without_novelty = without_novelty and without_novelty.score,
    }
  end,

  identify = function(test)
    -- Claims about one document are not independent: SciFact has many with their own negations.
    local group = gold_labels.document_ids(test.claim)[1]
    return { claim_id = test.claim.id, kind = test.kind, is_faulty = test.is_faulty, group = group }
  end,
  pair_by = function(test)
    return { test.claim.text, test.kind }
  end,
  group = "group",

  finish = function(rows, flags)
    local examples, findings, by_rule, failed = {}, {}, {}, failures.count(rows)
    for _, row in ipairs(rows) do
      state.kinds[row.kind] = measures.has_sno(row) or state.kinds[row.kind]
      if row.completion then
        table.insert(examples, measures.example_of(row, "calibrated"))
        table.move({ row.findings.calibrated, row.findings.classic }, 1, 2, #findings + 1, findings)
      end
    end
    report.warn_of_unused_faults(rows)
    settings.warn_of_missing_thresholds(findings, in_use.rules)
    for _, set in ipairs(SETS) do
      for _, rule in ipairs(rules[set]) do
        table.insert(by_rule, report.rule_figures(rows, set, rule.name, in_use.rules))
      end
    end
    local digest = inputs.digest(claims)
    local is_in_sample = in_use.claims_sha256 == digest
    run.record({ rules = by_rule, in_sample = is_in_sample })
    local note = saving.save(
      { examples = examples, in_use = in_use, nli = tools.nli.name, claims_sha256 = digest, failed = failed },
      flags
    )
    state.refitted = fit.cross_validated(examples, in_use.rules, flags.false_alarms)
    local is_other = in_use.nli ~= tools.nli.name
    local facts = { is_in_sample = is_in_sample, is_for_another_model = is_other, has_chirality = variance ~= nil }
    return report.text(rows, by_rule, facts) .. "\n" .. note
  end,

  metrics = measures.metrics,
}
