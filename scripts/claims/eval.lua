local adapters = require("claims.train.adapters")
local baselines = require("claims.eval.baselines")
local chirality = require("claims.eval.chirality")
local claim_selection = require("claims.eval.claim_selection")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local llm = require("warrant.llm")
local models = require("warrant.models")
local population = require("claims.sno.population")
local run = require("warrant.run")
local scoring = require("claims.eval.scoring")
local summary = require("claims.eval.summary")
local tasks = require("claims.sno.tasks")

---Several samples of one prompt would otherwise be the same.
local SAMPLING_TEMPERATURE = 0.7

---@type claims.Corpus, string, warrant.Vector?, claims.Writer?, claims.NearestTrusted
local corpus, template, variance, writer, nearest

---@class claims.Sample
---@field id string|integer
---@field claim claims.Claim
---@field sample integer
---@field given? claims.Completion

---@param claim claims.Claim
---@param sample integer
---@param given? claims.Completion
---@return claims.Sample
local function item_of(claim, sample, given)
  return {
    id = sample == 1 and claim.id or ("%s#%d"):format(claim.id, sample),
    claim = claim,
    sample = sample,
    given = given,
  }
end

---@param chosen claims.Selection
---@param flags table
---@return claims.Sample[]
local function given_items(chosen, flags)
  local items, counts = {}, {}
  for position, given in ipairs(inputs.completions(flags.completions)) do
    local claim = chosen.by_id[given.claim_id]
      or run.stop(("%s: claim %s is not in %s"):format(given.place, given.claim_id, chosen.files.claims))
    counts[given.claim_id] = (counts[given.claim_id] or 0) + 1
    items[position] = item_of(claim, counts[given.claim_id], given)
  end
  return items
end

---@param chosen claims.Selection
---@param flags table
---@return claims.Sample[]
local function task_items(chosen, flags)
  local items = {}
  for _, claim in ipairs(chosen.used) do
    for sample = 1, flags.samples do
      table.insert(items, item_of(claim, sample))
    end
  end
  return items
end

---With no source of SNOs named, it is the newest adapter.
---@param flags table
---@return claims.Writer?
local function choose_writer(flags)
  if flags.completions and flags.baseline then
    run.stop("give only one of --completions FILE and --baseline gold|copy")
  elseif flags.completions or flags.baseline then
    if flags.provider or flags.adapter then
      run.warn(
        ("--%s is not asked, since the SNOs come from --completions or --baseline"):format(
          flags.provider and "provider" or "adapter"
        )
      )
    end
    return nil
  elseif flags.provider and not flags.adapter then
    return { spec = flags.provider }
  elseif not flags.adapter and not adapters.latest() then
    run.stop("give one of --provider SPEC, --completions FILE and --baseline gold|copy, or run `warrant claims train`")
  end
  local chosen = adapters.writer(flags.adapter or "latest", flags.provider)
  if chosen.task and flags.task and chosen.task ~= flags.task then
    run.warn(("the adapter was trained for the task %s, and --task is %s"):format(chosen.task, flags.task))
  end
  return chosen
end

---@param item claims.Sample
---@param prompt string
---@param documents claims.Document[]
---@param flags table
---@return string completion, boolean? truncated
local function completion_of(item, prompt, documents, flags)
  if item.given then
    return item.given.completion or error(item.given.place .. ": the generation failed, and has no completion", 0),
      item.given.truncated
  elseif not writer then
    return baselines[flags.baseline](item.claim, documents, corpus), false
  end
  local temperature = flags.temperature or flags.samples > 1 and SAMPLING_TEMPERATURE or 0
  local request = { user = prompt, max_tokens = flags.max_tokens, temperature = temperature, sample = item.sample }
  local reply = llm.open(writer.spec, { adapter = writer.adapter }):chat(request)
  return reply.text, reply.cut_off
end

---@type warrant.Experiment
return {
  about = "Have a model write SNOs, or take them from a file, and score them in four stages",
  flags = {
    claims = {
      help = ("rows of {id, claim, cited_doc_ids, evidence} [default: %s]"):format(claim_selection.sample.claims),
    },
    corpus = { help = ("rows of {doc_id, title, abstract} [default: %s]"):format(claim_selection.sample.corpus) },
    held_out = { default = false, help = "leave out claims that the adapter was trained on, even with --claims" },
    provider = { help = "the model that writes, such as local:HuggingFaceTB/SmolLM2-360M-Instruct" },
    adapter = { help = "its adapter: a PEFT folder, a tinker:// path or latest [default with no model: latest]" },
    completions = { help = "rows of {claim_id, completion} to score instead" },
    baseline = {
      choices = { "gold", "asserted", "copy" },
      help = "score the gold SNOs, those with all evidence as support, or a copied sentence",
    },
    population = { help = "evaluated SNOs to measure novelty against [default: the other supported claims]" },
    task = {
      choices = { "extract", "ground" },
      help = "in ground the model sees the claim [default: that of the adapter, else extract]",
    },
    prompt = { help = "a file with a prompt that has {documents}, and for ground {claim}" },
    samples = { default = 1, type = "integer", min = 1, help = "SNOs for each claim" },
    temperature = { type = "number", min = 0, help = "[default: 0, and with several samples 0.7]" },
    max_tokens = { default = 512, type = "integer", min = 1, help = "of one SNO" },
    nli = { default = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli", help = "hub name or folder" },
    embedder = { default = "sentence-transformers/all-MiniLM-L6-v2", help = "for similarity and chirality" },
  },

  items = function(flags)
    writer = choose_writer(flags)
    local task = flags.task or writer and tasks.all[writer.task] and writer.task or "extract"
    template = flags.prompt and fs.read(flags.prompt):gsub("\r\n", "\n") or tasks.all[task].prompt
    tasks.check_template(template, task, flags.prompt or "claims.tasks")
    local chosen = flags.completions and claim_selection.read({ claims = flags.claims, corpus = flags.corpus }, task)
      or claim_selection.for_writing(flags, task, writer and writer.trained)
    corpus = inputs.corpus(chosen.files.corpus)
    local items = flags.completions and given_items(chosen, flags) or task_items(chosen, flags)
    run.record({ claims = chosen.files.claims, corpus = chosen.files.corpus, task = task })
    local nli, embedder = models.nli(flags.nli), models.embedder(flags.embedder, { precision = "f32" })
    -- Fetches the model now, so that a wrong name is reported before any generation is paid for.
    nli:max_tokens()
    local members = flags.population
      and population.read(flags.population, { corpus = corpus, nli = nli, embedder = embedder })
    local trusted = members and population.trusted(members) or population.supported(chosen.all)
    variance, nearest = chirality.variance(chosen.all, embedder), population.nearest_among(trusted, embedder)
    return items
  end,

  row = function(item, flags)
    local documents = tasks.documents(item.claim, corpus)
    local prompt = tasks.prompt(template, item.claim, documents)
    local completion, truncated = completion_of(item, prompt, documents, flags)
    local tools = {
      corpus = corpus,
      nli = models.nli(flags.nli),
      embedder = models.embedder(flags.embedder, { precision = "f32" }),
    }
    local row = scoring.of_completion(completion, item.claim, tools, variance, nearest)
    row.prompt = item.given and (item.given.prompt or json.null) or prompt
    row.truncated = truncated == nil and json.null or truncated
    row.written_by = writer and writer.spec or flags.completions or "baseline:" .. flags.baseline
    row.adapter = writer and writer.adapter
    return row
  end,

  identify = function(item)
    return { claim_id = item.claim.id, sample = item.sample, is_labelled = next(item.claim.gold or {}) ~= nil }
  end,
  pair_by = function(item)
    return { item.claim.text, item.sample }
  end,
  group = "claim_id",
  lead = { "strict_pass_rate", "copy_rate" },
  show = summary.line,
  metrics = summary.metrics(),
}
