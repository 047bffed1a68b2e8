local adapters = require("claims.train.adapters")
local fs = require("warrant.fs")
local json = require("warrant.json")
local run = require("warrant.run")
local tasks = require("claims.sno.tasks")
local text = require("warrant.text")

---What each stage is summed up by.
local HEADLINES = {
  validate = { "rows" },
  train = { "final_loss" },
  eval = { "strict_pass_rate", "schema_compliance_rate", "citation_accuracy_rate" },
  antagonist = { "flag_rate" },
}

---Adds the flags that have a value. The others are left to the config and the command's own defaults.
---@param words string[]
---@param values table<string, any>
---@param names string[]
---@return string[]
local function with_flags(words, values, names)
  for _, name in ipairs(names) do
    words[#words + 1] = values[name] and ("--%s=%s"):format(name:gsub("_", "-"), values[name]) or nil
  end
  return words
end

---@return boolean
local function has_specs()
  for _, path in ipairs(fs.is_dir("tests") and fs.walk("tests") or {}) do
    local name = fs.name(path) or ""
    if name:find("_spec%.lua$") or name:find("_test%.lua$") or name:find("^test_.*%.lua$") then
      return true
    end
  end
  return false
end

---The dev split that `claims setup` leaves beside the training rows, unless flags name other claims.
---@param flags table
---@return string? claims, string? corpus
local function dev_split(flags)
  ---@param name string
  ---@return string?
  local function beside(name)
    local path = flags.data and fs.join(fs.parent(flags.data) or "", name)
    return path and fs.exists(path) and path or nil
  end
  local claims = flags.claims or beside("claims_dev.jsonl")
  return claims, flags.corpus or claims and beside("corpus.jsonl")
end

---@param flags table
---@param trained table The summary of `claims train`.
---@return string[]
local function eval_command(flags, trained)
  local claims, corpus = dev_split(flags)
  local values = { adapter = trained.adapter_path, claims = claims, corpus = corpus }
  values.provider = trained.endpoint and adapters.tinker_spec(trained.base_model, trained.endpoint)
  values.task = tasks.all[trained.task] and trained.task
  local words = with_flags({ "claims", "eval" }, values, { "adapter", "provider", "task", "claims", "corpus" })
  words[#words + 1] = not flags.claims and "--held-out" or nil
  return with_flags(words, flags, { "limit", "nli" })
end

---@param stages table[]
---@return string
local function overview(stages)
  local lines = { { "stage", "outcome", "run", "" } }
  for _, stage in ipairs(stages) do
    local figures = {}
    for _, name in ipairs(HEADLINES[stage.name] or {}) do
      local value = (stage.metrics or {})[name]
      figures[#figures + 1] = type(value) == "number" and ("%s %.4g"):format(name, value) or nil
    end
    table.insert(lines, { stage.name, stage.outcome, stage.run_id or "", table.concat(figures, ", ") })
  end
  return "\n" .. text.columns(lines)
end

---@type warrant.Command
return {
  about = "Run the workspace's tests, then validate, train, eval and antagonist, each with the config's settings",
  flags = {
    data = { help = "The training rows [default: the sample]" },
    claims = { help = "The claims to evaluate on [default: claims_dev.jsonl beside the data, or a sample]" },
    corpus = { help = "The documents of those claims" },
    backend = { choices = { "local", "tinker" }, help = "Train here, or on the Tinker service" },
    model = { help = "The base model" },
    epochs = { type = "integer", min = 1, help = "How many passes to make over the rows" },
    batch_size = { type = "integer", min = 1, help = "Rows per training step" },
    limit = { type = "integer", min = 1, help = "Use only this many training rows, and this many claims" },
    output = { help = "The adapter's folder" },
    nli = { help = "The natural language inference (NLI) model, for every stage that uses one" },
    tests = { default = true, help = "First run the Lua tests in tests/" },
  },

  main = function(flags)
    local stages, metrics, failure = {}, {}, nil
    ---Gives the summary if the next stage can go on from it.
    ---@param name string
    ---@param words string[]
    ---@return table?
    local function stage(name, words)
      run.log(("\n== %s: warrant %s"):format(name, table.concat(words, " ")))
      local ending = run.command(words)
      local summary, outcome = ending.summary, ending.ok and "passed" or "failed"
      table.insert(stages, { name = name, outcome = outcome, run_id = summary.run_id, metrics = summary.metrics })
      for _, headline in ipairs(name ~= "validate" and HEADLINES[name] or {}) do
        metrics[headline] = (summary.metrics or {})[headline] or json.null
      end
      failure = failure or not ending.ok and ("the stage %s failed"):format(name) or nil
      run.record({ stages = stages, metrics = json.object(metrics) })
      -- Some of an evaluation's items may fail, and the antagonist still runs on the rest.
      return (ending.ok or name == "eval" and not summary.error) and summary or nil
    end

    local is_tested = not (flags.tests and has_specs()) or stage("tests", { "test" })
    local validate = with_flags({ "claims", "validate" }, flags, { "limit", "nli" })
    table.move({ "--", flags.data }, 1, flags.data and 2 or 0, #validate + 1, validate)
    local training = { "data", "backend", "model", "epochs", "batch_size", "limit", "output", "nli" }
    local trained = is_tested
      and stage("validate", validate)
      and stage("train", with_flags({ "claims", "train" }, flags, training))
    local evaluated = trained and stage("eval", eval_command(flags, trained))
    if trained and evaluated then
      run.record({ adapter_path = trained.adapter_path, output = evaluated.output })
      stage("antagonist", with_flags({ "claims", "antagonist", "--input=" .. evaluated.output }, flags, { "nli" }))
    end
    return run.report(overview(stages), { stages = stages }, failure)
  end,
}
