-- The flags, thresholds and models of the commands that use the antagonist.

local antagonist = require("claims.antagonist")
local encoders = require("claims.check.encoders")
local fs = require("warrant.fs")
local grounding = require("warrant.grounding")
local inspect = require("warrant.inspect")
local judge = require("claims.judge")
local lists = require("claims.lists")
local retrieval = require("claims.retrieval")
local run = require("warrant.run")

local settings = {}

settings.adopted = "lib/claims/thresholds.lua"

---The classic rules' thresholds. Their flags have no defaults, so that it is known whether the user gave one.
local CLASSIC = {
  { name = "chirality", default = 0.55, help = "flag as MEDIUM from this chirality (distance from the gold claim)" },
  { name = "high_chirality", default = 0.65, help = "flag as HIGH from this chirality" },
  { name = "evidence_overlap", default = 0.2, help = "flag as HIGH only if it cites this share of the gold documents" },
}

---Adds the flags that the calibrated rules need.
---@param flags table<string, warrant.Flag>
---@return table<string, warrant.Flag>
function settings.with_calibrated_flags(flags)
  flags.thresholds = { help = "A Lua file that `claims calibrate` wrote [default: the module claims.thresholds]" }
  flags.nli = { help = encoders.judges .. " [default: the one that the thresholds were fitted for]" }
  flags.embedder = encoders.embedder_flag("that finds the sentences most similar to a claim")
  return flags
end

---Adds those of both sets.
---@param flags table<string, warrant.Flag>
---@return table<string, warrant.Flag>
function settings.with_flags(flags)
  settings.with_calibrated_flags(flags)
  for _, flag in ipairs(CLASSIC) do
    local help = ("For --rules classic: %s [default: %s]"):format(flag.help, flag.default)
    flags[flag.name .. "_threshold"] = { type = "number", min = 0, max = 1, help = help }
  end
  flags.entailment_threshold = {
    type = "number",
    min = 0,
    max = 1,
    help = "Flag entailment below this as weak [default: from the thresholds, or 0.5 with --rules classic]",
  }
  return flags
end

---Warns of each flag that only the classic rules read.
---@param flags table
function settings.warn_of_classic_flags(flags)
  for _, flag in ipairs(CLASSIC) do
    if flags[flag.name .. "_threshold"] then
      run.warn(("--%s-threshold does nothing without --rules classic"):format((flag.name:gsub("_", "-"))))
    end
  end
end

---The file that the thresholds come from. If `settings.adopted` is missing, the shipped module is used.
---@param flags table
---@return string
function settings.thresholds_path(flags)
  return flags.thresholds or settings.adopted
end

---@param path string
---@return any
local function load_thresholds(path)
  local chunk, problem = load(fs.read(path), "@" .. path, "t")
  local has_run, result = false, problem
  if chunk then
    has_run, result = pcall(chunk)
  end
  if not has_run then
    run.stop(("%s is not a file of thresholds: %s"):format(path, result))
  end
  return result
end

---A misspelt name would leave its rule with no threshold, and so firing on every row.
---@param by_rule table
---@param path string
local function check_rules(by_rule, path)
  local rules = lists.distinct(antagonist.rules("calibrated"), antagonist.rules("classic"))
  local is_rule = lists.set(lists.pluck(rules, "name"))
  for name, value in pairs(by_rule) do
    if not is_rule[name] then
      run.stop(("%s has a threshold for '%s', and there is no such rule"):format(path, name))
    elseif not antagonist.is_finite(value) then
      run.stop(("%s: the threshold of %s must be a finite number, not %s"):format(path, name, inspect(value)))
    end
  end
end

---Warns of each rule that gave a score and has no threshold.
---@param findings claims.Issue[][] Of each row.
---@param by_rule table<string, number>
function settings.warn_of_missing_thresholds(findings, by_rule)
  local is_warned = {}
  for _, of_row in ipairs(findings) do
    for _, finding in ipairs(of_row) do
      if finding.score and not by_rule[finding.rule] and not is_warned[finding.rule] then
        is_warned[finding.rule] = true
        run.warn(("the rule %s has no threshold in use, so it fires whatever its score"):format(finding.rule))
      end
    end
  end
end

---@param flags table
---@return claims.Thresholds
function settings.thresholds(flags)
  local path = settings.thresholds_path(flags)
  local fitted = not flags.thresholds and require("claims.thresholds") or load_thresholds(path)
  if type(fitted) ~= "table" or type(fitted.nli) ~= "string" or type(fitted.rules) ~= "table" then
    run.stop(path .. " must return { nli = MODEL, rules = { RULE = NUMBER } }")
  end
  check_rules(fitted.rules, path)
  -- That rule's score is one minus the entailment. Not every command has the flag.
  local least = rawget(flags, "entailment_threshold")
  fitted.rules.weak_entailment = least and 1 - least or fitted.rules.weak_entailment
  return fitted
end

---@param flags table
---@param thresholds claims.Thresholds
---@param corpus? claims.Corpus
---@return claims.Tools
function settings.tools(flags, thresholds, corpus)
  local classic = { entailment = rawget(flags, "entailment_threshold") or 0.5 }
  if judge.is_checker(thresholds.nli) then
    judge.warn_of_thresholds(flags, { "entailment_threshold" }, thresholds.nli)
  end
  for _, flag in ipairs(CLASSIC) do
    classic[flag.name] = rawget(flags, flag.name .. "_threshold") or flag.default
  end
  return {
    nli = grounding.judge(flags.nli or thresholds.nli),
    embedder = encoders.embedder(flags),
    corpus = corpus,
    find = corpus and retrieval.finder(corpus),
    classic = classic,
  }
end

---@param tools claims.Tools
---@param thresholds claims.Thresholds
function settings.warn_of_another_model(tools, thresholds)
  if tools.nli.name ~= thresholds.nli then
    local form = "the thresholds were fitted for %s; run `warrant claims calibrate` to fit them for this model"
    run.warn(form:format(thresholds.nli))
  end
end

return settings
