-- Opens the judges of `warrant.grounding`. Each has the methods of an NLI model.

local checker = require("claims.judge.checker")
local default_judge = require("claims.default_judge")
local fs = require("warrant.fs")
local language_model = require("claims.judge.language_model")
local lists = require("claims.lists")
local memo = require("claims.memo")
local models = require("warrant.models")
local run = require("warrant.run")
local verdict = require("claims.verdict")

local judge = {}

judge.shipped = checker.shipped

---The NLI model that the shipped checker was trained from.
judge.base = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"

---These hold thresholds on the judge's probabilities, and say so with this word.
local WITH_THRESHOLDS, MARK = { "claims.stages", "claims.gate", "claims.synthesis.gates" }, "calibrated"

---The name of a module whose copy in the workspace has thresholds for raw probabilities.
---@type fun(key: true): { name?: string }
local old_copy = memo(1, function(_)
  return {
    name = not rawget(verdict, "uncalibrated") and "claims.verdict" or lists.find(WITH_THRESHOLDS, function(name)
      local path = ("lib/%s.lua"):format((name:gsub("%.", "/")))
      return fs.exists(path) and not fs.read(path, { resume = true }):find(MARK, 1, true)
    end),
  }
end)

---@return string?
function judge.copy_with_old_thresholds()
  return old_copy(true).name
end

---Such a copy keeps the model that its thresholds were chosen for.
---@return string
function judge.default()
  return old_copy(true).name and judge.base or default_judge.name
end

---@param name string
---@return boolean
function judge.is_language_model(name)
  local vendor = name == "anthropic" and name or name:match("^([%w_-]+):")
  return vendor ~= nil and not fs.is_dir(vendor)
end

---@param name string
---@return boolean
function judge.is_checker(name)
  return name == judge.shipped or fs.exists(fs.join(name, checker.file))
end

---@param name string
---@param options? warrant.NliOptions For a local encoder.
---@return warrant.Nli
function judge.model(name, options)
  if judge.is_language_model(name) then
    return language_model.open(name)
  end
  return models.nli(name, options)
end

local opened = memo(16, function(name)
  local is_checker = judge.is_checker(name)
  if not is_checker and name == default_judge.name and name:find("^checkers/") then
    run.stop(("the workspace's checker %s is gone; restore it, or delete lib/claims/default_judge.lua"):format(name))
  end
  local copy = old_copy(true).name
  if copy and (is_checker or name == judge.base) then
    local form = "your copy of %s has thresholds for the raw probabilities of %s, %s; see `warrant edit --diff %s`"
    local effect = is_checker and "and they are applied to the calibrated ones of " .. name
      or "so that model judges, and not the more accurate checker"
    run.warn(form:format(copy, judge.base, effect, copy))
  end
  if is_checker then
    return checker.open(name, judge.model)
  end
  return judge.model(name)
end)

---@param name? string
---@return warrant.Nli
function judge.open(name)
  local without_slash = (name or judge.default()):gsub("(.)/+$", "%1")
  return opened(without_slash)
end

---The lowest probabilities that give each label.
---@class claims.Levels
---@field support number
---@field contradict number
---@field in_text? number In place of `support`, for a sentence of a longer text.
---@field two_label? number In place of `support`, for a model that has no label for contradiction.

---A judge has thresholds of its own. Those of `claims.verdict` are the shipped checker's, and if they have been edited,
---they hold for every judge.
---@param own warrant.Nli
---@return claims.Levels
function judge.thresholds(own)
  local shipped = checker.settings(judge.shipped).thresholds
  local usual = type(own) == "table" and rawget(own, "thresholds") or rawget(verdict, "uncalibrated")
  local keeps_support = usual and verdict.support_threshold == shipped.support
  local keeps_contradict = usual and verdict.contradict_threshold == shipped.contradict
  local in_text = rawget(verdict, "in_text_threshold")
  return {
    support = keeps_support and usual.support or verdict.support_threshold,
    contradict = keeps_contradict and usual.contradict or verdict.contradict_threshold,
    in_text = in_text ~= shipped.in_text and in_text or keeps_support and usual.in_text or nil,
    two_label = keeps_support and usual.two_label or nil,
  }
end

---A threshold that was chosen for one judge means something else for another, and a flag does not say which it was.
---@param flags table
---@param names string[] The flags that are thresholds.
---@param default? string The judge if `--nli` names none.
function judge.warn_of_thresholds(flags, names, default)
  default = default or judge.default()
  local given = not rawget(flags, "nli") and lists.find(names, function(name)
    return rawget(flags, name)
  end)
  if given and default ~= judge.base then
    local form = "--%s is applied to the calibrated probabilities of %s. If it was chosen for another model, name "
      .. "that with --nli, as in --nli %s; naming the checker ends this warning"
    run.warn(form:format(given:gsub("_", "-"), default, judge.base))
  end
end

return judge
