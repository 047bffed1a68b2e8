local fs = require("warrant.fs")
local json = require("warrant.json")
local run = require("warrant.run")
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
local function with(words, values, names)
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
local function find_held_out(flags)
  local folder = flags.data and (fs.parent(flags.data) or "")
  local claims, corpus = fs.join(folder or "", "claims_dev.jsonl"), fs.join(folder or "", "corpus.jsonl")
  if folder and not flags.claims and fs.exists(claims) then
    flags.claims = claims
  end
  if folder and flags.claims and not flags.corpus and fs.exists(corpus) then
    flags.corpus = corpus
  end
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
  about = "Run the workspace's tests, then validate, train, eval and antagonist. Each stage reads the config too",
  flags = {
    data = { help = "training rows [default: the sample]" },
    claims = { help = "claims to evaluate on [default: claims_dev.jsonl beside the data, else the sample]" },
    corpus = { help = "their documents" },
    backend = { choices = { "local", "tinker" } },
    model = { help = "the base model" },
    epochs = { type = "integer", min = 1 },
    batch_size = { type = "integer", min = 1 },
    limit = { type = "integer", min = 1, help = "only the first training rows, and the first claims" },
    output = { help = "the adapter's folder" },
    nli = { help = "for eval and antagonist" },
    tests = { default = true, help = "first run the specs in tests/" },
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
      -- Some of an evaluation's items may fail, and the rest are still worth attacking.
      return (ending.ok or name == "eval" and not summary.error) and summary or nil
    end

    find_held_out(flags)
    local is_tested = not (flags.tests and has_specs()) or stage("tests", { "test" })
    local validate = with({ "claims", "validate" }, flags, { "limit" })
    table.move({ "--", flags.data }, 1, flags.data and 2 or 0, #validate + 1, validate)
    local training = { "data", "backend", "model", "epochs", "batch_size", "limit", "output" }
    local trained = is_tested
      and stage("validate", validate)
      and stage("train", with({ "claims", "train" }, flags, training))
    if trained then
      run.record({ adapter_path = trained.adapter_path })
      flags.adapter, flags.task = trained.adapter_path, (trained.task == "ground" or nil) and trained.task
      local evaluation = { "adapter", "task", "claims", "corpus", "limit", "nli" }
      local evaluated = stage("eval", with({ "claims", "eval" }, flags, evaluation))
      if evaluated then
        flags.input = evaluated.output
        run.record({ output = evaluated.output })
        stage("antagonist", with({ "claims", "antagonist" }, flags, { "input", "nli" }))
      end
    end
    return run.report(overview(stages), { stages = stages }, failure)
  end,
}
