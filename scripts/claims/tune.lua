local comparison = require("claims.tune.comparison")
local encoders = require("claims.check.encoders")
local evidence = require("claims.evidence")
local examples = require("claims.tune.examples")
local fitting = require("claims.tune.fitting")
local fs = require("warrant.fs")
local grounding = require("warrant.grounding")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local judge = require("claims.judge")
local lists = require("claims.lists")
local run = require("warrant.run")
local task = require("warrant.task")
local text = require("warrant.text")

local POINTER = "lib/claims/default_judge.lua"
---Of each kind, supported and not, in the part that is held out and in the part that calibrates.
local FEWEST_OF_A_KIND = 3
local FEWEST_FOR_ADAPTER = 300
---With an adapter, this much of the share that is held out is set aside again for the calibration.
local CALIBRATING = 0.6

---@param part claims.TuningExample[]
---@param name string
---@param path string
local function expect_both_kinds(part, name, path)
  local supported = #lists.filter(part, function(example)
    return example.label == "supported"
  end)
  if math.min(supported, #part - supported) < FEWEST_OF_A_KIND then
    local form = "%s: the part that %s has %d supported and %d other examples, and needs %d of each. All the "
      .. "examples of a document go to one part, so label more claims, from more documents"
    run.stop(form:format(path, name, supported, #part - supported, FEWEST_OF_A_KIND))
  end
end

---@param all claims.TuningExample[]
---@param models claims.CheckerModel[]
---@param flags table
---@return { held_out: claims.TuningExample[], calibrate: claims.TuningExample[], train: claims.TuningExample[] }
local function parts_of(all, models, flags)
  local why_not = not flags.adapter and "--no-adapter is given"
    or #all < FEWEST_FOR_ADAPTER and ("an adapter needs %d examples"):format(FEWEST_FOR_ADAPTER)
    or fitting.why_untrainable(models)
  local held_out, calibrate, train =
    examples.split(all, { flags.held_out, not why_not and CALIBRATING * flags.held_out or nil })
  expect_both_kinds(held_out, "is held out", flags.data)
  expect_both_kinds(calibrate, "calibrates", flags.data)
  if why_not then
    run.log("only the calibration is fitted: " .. why_not)
  end
  return { held_out = held_out, calibrate = calibrate, train = train or {} }
end

---@param made string
---@param folder string
local function adopt(made, folder)
  for _, path in ipairs(fs.walk(made)) do
    fs.move(path, folder .. path:sub(#made + 1))
  end
  fs.remove(made, { recursive = true })
  local form =
    "-- `warrant claims tune` wrote this. Delete it to go back to the shipped checker.\n\nreturn { name = %q }\n"
  fs.write(POINTER, form:format(folder))
end

---@type warrant.Command
return {
  about = "Teach the checker from your labelled claims or answers, and keep the result if it is better",
  flags = {
    data = { required = true, help = "Labelled claims, or answers with their unsupported spans" },
    corpus = { help = "The documents, if the claims cite them by id" },
    nli = {
      help = "The judge to start from; the result must still beat the workspace's checker [default: that checker]",
    },
    embedder = encoders.embedder_flag("that finds the sentences most similar to a claim"),
    screen = { help = "A small NLI model that is to decide the easy claims, in place of the checker's own" },
    held_out = { default = 0.25, min = 0.01, max = 0.5, help = "The share of the examples that only tests the result" },
    adapter = { default = true, help = ("Train the models too, if there are %d examples"):format(FEWEST_FOR_ADAPTER) },
    epochs = { default = 2, type = "integer", min = 1, help = "How often training passes over its examples" },
    learning_rate = { default = 2e-4, min = 0, help = "The highest learning rate" },
    support_threshold = {
      type = "number",
      min = 0,
      max = 1,
      help = "The new checker's threshold [default: from the labels]",
    },
    in_text_threshold = { type = "number", min = 0, max = 1, help = "The same for the sentences of an answer" },
    contradict_threshold = {
      type = "number",
      min = 0,
      max = 1,
      help = "Its threshold for contradiction [default: the shipped one]",
    },
  },

  main = function(flags)
    local all = examples.read(flags.data, flags.corpus and inputs.corpus(flags.corpus, flags.data))
    local embedder = encoders.embedder(flags)
    -- Fetches both now, so that a wrong name is reported before any other work.
    grounding.judge(flags.nli):max_tokens()
    grounding.judge():max_tokens()
    local models = fitting.models_of(flags.nli or judge.default(), flags.screen)
    local parts = parts_of(all, models, flags)
    local counts = { train = #parts.train, calibrate = #parts.calibrate, held_out = #parts.held_out }
    run.log(
      ("%d examples train, %d calibrate and %d are held out"):format(counts.train, counts.calibrate, counts.held_out)
    )
    task.map(all, function(example)
      local sentences = grounding.evidence(example.claim, example.document, { embedder = embedder })
      example.premise = evidence.premise(example.document, sentences)
    end)
    local folder = fs.join(run.dir(), "checker")
    fitting.make(models, parts, flags, folder)

    local rows = comparison.rows(parts.held_out, { before = judge.default(), after = folder }, embedder)
    local output = fs.join(run.dir(), "rows.jsonl")
    jsonl.write(output, rows)
    local changes, ranking = comparison.measure(rows)
    local is_better, reason = comparison.decide(changes, ranking)
    if is_better then
      local kept = fs.join("checkers", run.id())
      adopt(folder, kept)
      folder = kept
    end
    local summary = {
      metrics = {},
      changes = changes,
      examples = counts,
      adopted = is_better,
      reason = reason,
      checker = folder,
      output = output,
    }
    for name, own in pairs(changes) do
      summary.metrics[name .. "_before"], summary.metrics[name .. "_after"] =
        own.before or json.null, own.after or json.null
      summary.metrics[name .. "_change"] = own.change.value or json.null
    end
    run.record(summary)
    local copy = judge.copy_with_old_thresholds()
    local until_then = copy and (" It is not used while your copy of %s has thresholds for the old model."):format(copy)
    local adopted = "The workspace's checker is now %s: %s. Delete %s to go back.%s"
    local outcome = is_better and adopted:format(folder, reason, POINTER, until_then or "")
      or ("The old checker is kept: %s."):format(reason)
    local heading = ("On the %d examples that were held out:"):format(#rows)
    return run.report(
      table.concat({ heading, (comparison.table(changes):gsub("\n$", "")), text.wrap(outcome) }, "\n\n"),
      summary
    )
  end,
}
