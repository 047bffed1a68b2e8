-- Makes a checker from the judge in use: adapters if there are rows to train on, then calibrations and thresholds.

local calibration = require("claims.judge.calibration")
local checker = require("claims.judge.checker")
local fs = require("warrant.fs")
local json = require("warrant.json")
local judge = require("claims.judge")
local lists = require("claims.lists")
local task = require("warrant.task")
local train = require("warrant.train")
local training = require("claims.tune.training")
local verdict = require("claims.verdict")

local fitting = {}

---The small model decides as much as it can while it changes at most this share of the verdicts that it gives.
local MOST_CHANGED = 0.005
---With fewer verdicts to go by, that share cannot be told.
local FEWEST_SCREENED = 20
---A small model needs a learning rate this many times as high.
local SMALL_MODELS_RATE = 3

---@param name string A judge.
---@param screen? string A small model to put first.
---@return claims.CheckerModel[] # Each adapter by its whole path.
function fitting.models_of(name, screen)
  local models = {}
  for position, model in ipairs(judge.is_checker(name) and checker.settings(name).models or { { name = name } }) do
    local adapter = model.adapter and checker.options(name, model).adapter
    models[position] = { name = model.name, adapter = adapter, calibration = model.calibration or calibration.none }
  end
  return screen and { { name = screen, calibration = calibration.none }, models[#models] } or models
end

---Why its models cannot be given adapters, or nil.
---@param models claims.CheckerModel[]
---@return string?
function fitting.why_untrainable(models)
  for _, model in ipairs(models) do
    if judge.is_language_model(model.name) then
      return model.name .. " is a language model"
    end
    local trainer = train.nli(model.name, training.adapter)
    local is_trainable, problem = pcall(trainer.fingerprint, trainer)
    if not is_trainable then
      return tostring(problem)
    end
  end
end

---@param small warrant.Scores[]
---@param large warrant.Scores[]
---@param thresholds claims.Levels
---@return number? # Nil if the small model can never be relied on.
local function least_sureness(small, large, thresholds)
  local rows, changed, least = {}, 0, nil
  for position, scores in ipairs(small) do
    local differs = verdict.label(scores, thresholds) ~= verdict.label(large[position], thresholds)
    rows[position] = { sureness = checker.sureness(scores), differs = differs, position = position }
  end
  table.sort(rows, function(a, b)
    return a.sureness > b.sureness or a.sureness == b.sureness and a.position < b.position
  end)
  for count, row in ipairs(rows) do
    changed = changed + (row.differs and 1 or 0)
    least = count >= FEWEST_SCREENED and changed <= MOST_CHANGED * count and not row.differs and row.sureness or least
  end
  return least
end

---Halfway from one half to the share of supported claims, since the rarer kind would otherwise seldom be found.
---@param examples claims.TuningExample[]
---@param in_text boolean Which of them count: the sentences of answers, or the claims.
---@return number? # Nil if there are none.
local function support_threshold(examples, in_text)
  local supported, all = 0, 0
  for _, example in ipairs(examples) do
    local weight = example.in_text == in_text and example.weight or 0
    supported, all = supported + (example.label == "supported" and weight or 0), all + weight
  end
  return all > 0 and tonumber(("%.2f"):format((0.5 + supported / all) / 2)) or nil
end

---Writes the checker to `folder`.
---@param models claims.CheckerModel[] Those to start from.
---@param parts { train: claims.TuningExample[], calibrate: claims.TuningExample[] }
---@param flags table
---@param folder string
function fitting.make(models, parts, flags, folder)
  local made, scores, rows = {}, {}, {}
  for position, start in ipairs(models) do
    local has_new_adapter = #parts.train > 0
    local model = { name = start.name, adapter = (start.adapter or has_new_adapter) and "adapter-" .. position or nil }
    if has_new_adapter then
      local rate = flags.learning_rate * (position < #models and SMALL_MODELS_RATE or 1)
      training.run(
        start.name,
        start.adapter,
        parts.train,
        { epochs = flags.epochs, learning_rate = rate },
        fs.join(folder, model.adapter)
      )
    elseif start.adapter then
      local trainer = train.nli(start.name, training.adapter)
      trainer:load(start.adapter)
      trainer:save(fs.join(folder, model.adapter))
    end
    local opened = judge.model(model.name, checker.options(folder, model))
    rows = task.map(parts.calibrate, function(example, index)
      local signals =
        checker.signals(opened, assert(example.premise), example.claim, rows[index] and rows[index].signals)
      return { signals = signals, label = example.label, weight = example.weight }
    end)
    model.calibration = calibration.fit(rows, start.calibration)
    made[position], scores[position] =
      model, lists.map(rows, function(row)
        return calibration.apply(model.calibration, row.signals)
      end)
  end
  local usual = checker.settings(judge.shipped).thresholds
  local thresholds = {
    support = flags.support_threshold or support_threshold(parts.calibrate, false) or usual.support,
    in_text = flags.in_text_threshold or support_threshold(parts.calibrate, true) or usual.in_text,
    contradict = flags.contradict_threshold or usual.contradict,
  }
  if #made > 1 then
    made[1].sure = least_sureness(scores[1], scores[#made], thresholds)
  end
  local settings = { format = checker.format, models = made, thresholds = thresholds }
  fs.write(fs.join(folder, checker.file), json.encode(settings, { pretty = true }) .. "\n")
end

return fitting
