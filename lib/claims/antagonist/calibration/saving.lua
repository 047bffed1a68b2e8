-- Writes the thresholds that `claims calibrate` fits, as the Lua module that `claims antagonist` reads.

local fit = require("claims.antagonist.calibration.fit")
local fs = require("warrant.fs")
local run = require("warrant.run")
local settings = require("claims.antagonist.settings")

local saving = {}

---@class claims.Calibration
---@field examples claims.CalibrationExample[]
---@field in_use claims.Thresholds
---@field nli string The model that scored the examples.
---@field claims_sha256 string
---@field failed integer The items that gave no example because they failed.

local TEMPLATE = [[
---The antagonist's thresholds, as `warrant claims calibrate` wrote them.
---An issue counts if its score is above its rule's.

---@type claims.Thresholds
return {
  nli = %q,
  claims_sha256 = %q,
  rules = {
%s
  },
}
]]

---The fewest digits that give the same number.
---@param value number
---@return string
local function literal(value)
  for digits = 1, 16 do
    local written = ("%." .. digits .. "g"):format(value)
    if tonumber(written) == value then
      return written
    end
  end
  return ("%.17g"):format(value)
end

---@param thresholds claims.Thresholds
---@param is_fitted table<string, true>
---@param earlier_nli? string The model that the other rules' thresholds come from, if it is another.
---@return string
function saving.text(thresholds, is_fitted, earlier_nli)
  local lines = {}
  local remark = " -- not fitted" .. (earlier_nli and ": kept from " .. earlier_nli:gsub("%c", " ") or "")
  for name, value in pairs(thresholds.rules) do
    local key = name:find("^[%a_][%w_]*_[%w_]+$") and name or ("[%q]"):format(name)
    table.insert(lines, ("    %s = %s,%s"):format(key, literal(value), is_fitted[name] and "" or remark))
  end
  table.sort(lines)
  return TEMPLATE:format(thresholds.nli, thresholds.claims_sha256, table.concat(lines, "\n"))
end

---@param misses claims.MissedTargets
---@param max_false_alarms number
local function warn_of_missed_targets(misses, max_false_alarms)
  if misses.sound_rate then
    local form = "the fitted thresholds flag %.3f of sound SNOs, which is over --false-alarms %g"
    run.warn(form:format(misses.sound_rate, max_false_alarms))
  end
  local short = {}
  for position, miss in ipairs(misses.recalls) do
    short[position] = ("%s %.3f of %g"):format(miss.fault, miss.recall, miss.wanted)
  end
  if #short > 0 then
    run.warn("the fitted thresholds fall short of the target recall: " .. table.concat(short, ", "))
  end
end

---@param calibration claims.Calibration
---@param max_false_alarms number
---@return string content, boolean has_fitted
local function fitted_file(calibration, max_false_alarms)
  local in_use, fitted, kept = calibration.in_use, {}, {}
  local by_rule, is_fitted, misses = fit.thresholds(calibration.examples, in_use.rules, max_false_alarms)
  for name in pairs(by_rule) do
    table.insert(is_fitted[name] and fitted or kept, name)
  end
  table.sort(fitted)
  table.sort(kept)
  run.record({ thresholds = by_rule, fitted = fitted, not_fitted = kept })
  if #fitted == 0 then
    local form = "no threshold was fitted: a rule must score at least %d sound SNOs and as many faulty ones"
    run.warn(form:format(fit.fewest_scores))
    return saving.text(in_use, is_fitted), false
  end
  warn_of_missed_targets(misses, max_false_alarms)
  local earlier_nli = in_use.nli ~= calibration.nli and in_use.nli or nil
  if earlier_nli and #kept > 0 then
    local form = "these rules were not fitted, and keep their thresholds for %s: %s"
    run.warn(form:format(earlier_nli, table.concat(kept, ", ")))
  end
  local thresholds = { nli = calibration.nli, claims_sha256 = calibration.claims_sha256, rules = by_rule }
  return saving.text(thresholds, is_fitted, earlier_nli), true
end

---Stops the run if `--adopt` is given and the fit is not one to rely on.
---@param calibration claims.Calibration
---@param flags table
---@return string note Where the thresholds are, for the report.
function saving.save(calibration, flags)
  local content, has_fitted = fitted_file(calibration, flags.false_alarms)
  local path = fs.join(run.dir(), "thresholds.lua")
  fs.write(path, content)
  if flags.write_thresholds and calibration.failed > 0 then
    run.warn(("%s is not written, since %d of the items failed"):format(flags.write_thresholds, calibration.failed))
  elseif flags.write_thresholds then
    path = flags.write_thresholds
    fs.write(path, content)
  end
  run.record({ saving = path })
  local obstacle = calibration.failed > 0 and ("%d of the items failed"):format(calibration.failed)
    or not has_fitted and "no threshold was fitted"
  local advice = ("To adopt them, run again with --adopt, which writes %s."):format(settings.adopted)
  if obstacle and flags.adopt then
    run.stop("nothing is adopted, since " .. obstacle)
  elseif obstacle then
    advice = ("Do not adopt them, since %s."):format(obstacle)
  elseif flags.adopt then
    fs.write(settings.adopted, content)
    advice = "The antagonist will use them from " .. settings.adopted
  end
  return ("The thresholds are in %s.\n%s"):format(path, advice)
end

return saving
