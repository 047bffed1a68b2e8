-- A checker is a folder: one or two models, each perhaps with an adapter, their calibrations, and thresholds. With two,
-- the first is small, and the second is asked only where the first is unsure.

local calibration = require("claims.judge.calibration")
local fs = require("warrant.fs")
local json = require("warrant.json")
local memo = require("claims.memo")
local quantities = require("claims.judge.quantities")
local run = require("warrant.run")
local shipped = require("claims.judge.shipped")
local words = require("claims.words")

local checker = {}

checker.file = "checker.json"
checker.format = 1

---Its adapters are in this folder of the binary. Its settings are Lua, so that each run stores them.
checker.shipped = "data/claims/checker-1"

---@class claims.CheckerModel
---@field name string
---@field adapter? string A folder within the checker's.
---@field calibration claims.CalibrationWeights
---@field sure? number It decides if one label has this probability. The last model always does.

---@class claims.CheckerSettings
---@field format integer
---@field models claims.CheckerModel[]
---@field thresholds claims.Levels

---@param settings any
---@return boolean
local function is_whole(settings)
  local thresholds = type(settings) == "table" and settings.thresholds
  if type(thresholds) ~= "table" or json.type(settings.models) ~= "array" or #settings.models == 0 then
    return false
  end
  for _, model in ipairs(settings.models) do
    local own = type(model) == "table" and type(model.name) == "string" and model.calibration
    if type(own) ~= "table" or type(own.support) ~= "table" or type(own.contradiction) ~= "table" then
      return false
    end
  end
  return type(thresholds.support) == "number" and type(thresholds.contradict) == "number"
end

---@type fun(folder: string): claims.CheckerSettings
checker.settings = memo(16, function(folder)
  if folder == checker.shipped then
    return shipped
  end
  local path = fs.join(folder, checker.file)
  local is_json, settings = pcall(json.decode, fs.read(path, { resume = true }))
  if is_json and type(settings) == "table" and (tonumber(settings.format) or 0) > checker.format then
    run.stop(path .. " was written by a newer warrant")
  end
  return is_json and is_whole(settings) and settings
    or run.stop(("%s is damaged: %s"):format(path, is_json and "it needs models and thresholds" or settings))
end)

---A pair as a checker's models read it, in training too.
---@param premise string
---@param claim string
---@return string premise, string claim, integer missing_numbers
function checker.pair(premise, claim)
  premise = quantities.with_clock_of(claim, premise)
  return premise, quantities.align(claim, premise)
end

---@param model warrant.Nli
---@param passage string
---@param statement string
---@param earlier? claims.Signals Those of the model before it.
---@return claims.Signals
function checker.signals(model, passage, statement, earlier)
  local premise, claim, missing_numbers = checker.pair(passage, statement)
  return {
    scores = model:score(premise, claim),
    earlier = earlier and earlier.scores,
    missing_words = words.missing(claim, premise),
    missing_names = words.missing_names(claim, premise),
    missing_numbers = missing_numbers,
  }
end

---@param scores warrant.Scores
---@return number
function checker.sureness(scores)
  return math.max(scores.entailment, scores.contradiction or 0, scores.neutral or (1 - scores.entailment))
end

---@param folder string
---@param model claims.CheckerModel
---@return warrant.NliOptions
function checker.options(folder, model)
  return { adapter = model.adapter and fs.join(folder, model.adapter), prefer_int8 = true }
end

---@param folder string
---@param open_model fun(name: string, options: warrant.NliOptions): warrant.Nli
---@return warrant.Nli
function checker.open(folder, open_model)
  local settings, opened = checker.settings(folder), {}
  for position, model in ipairs(settings.models) do
    opened[position] = open_model(model.name, checker.options(folder, model))
  end
  return {
    name = folder,
    thresholds = settings.thresholds,
    max_tokens = function()
      local least = math.maxinteger
      for _, model in ipairs(opened) do
        least = math.min(least, model:max_tokens())
      end
      return least
    end,
    count_tokens = function(_, first, second)
      if second then
        first, second = checker.pair(first, second)
      end
      return opened[1]:count_tokens(first, second)
    end,
    score = function(_, premise, hypothesis)
      local signals
      for position, model in ipairs(settings.models) do
        signals = checker.signals(opened[position], premise, hypothesis, signals)
        local scores = calibration.apply(model.calibration, signals)
        if position == #opened or checker.sureness(scores) >= (model.sure or math.huge) then
          return scores
        end
      end
    end,
  }
end

return checker
