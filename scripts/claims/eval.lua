local chirality = require("claims.eval.chirality")
local claim_selection = require("claims.eval.claim_selection")
local completions = require("claims.eval.completions")
local encoders = require("claims.check.encoders")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local population = require("claims.sno.population")
local run = require("warrant.run")
local scoring = require("claims.eval.scoring")
local summary = require("claims.eval.summary")
local tasks = require("claims.sno.tasks")

local sample = claim_selection.sample

---@type claims.Tools, string, warrant.Vector?, claims.Generator?, claims.NearestTrusted
local tools, template, variance, generator, nearest

---@type warrant.Experiment
return {
  about = "Have a model write structured arguments (SNOs), or read them from a file, and score them",
  flags = {
    claims = { help = ("Rows of {id, claim, cited_doc_ids, evidence} [default: %s]"):format(sample.claims) },
    corpus = { help = ("Rows of {doc_id, title, abstract} [default: %s]"):format(sample.corpus) },
    held_out = { default = false, help = "Leave out claims that the adapter was trained on, even with --claims" },
    provider = { help = "The model that writes the SNOs, such as local:HuggingFaceTB/SmolLM2-360M-Instruct" },
    adapter = {
      help = "A LoRA adapter: a PEFT folder, a tinker:// path or latest [default: latest, with no --provider]",
    },
    completions = { help = "Score the SNOs in these rows of {claim_id, completion}, instead of asking a model" },
    baseline = {
      choices = { "gold", "asserted", "copy" },
      help = "Use no model: follow the labels (gold), call all evidence support (asserted), or quote a sentence (copy)",
    },
    population = { help = "Evaluated SNOs to measure novelty against [default: the other supported claims]" },
    task = {
      choices = { "extract", "ground" },
      help = "State a finding (extract), or find a claim's evidence (ground) [default: the adapter's, or extract]",
    },
    prompt = { help = "A file with your own prompt. It must have {documents}, and with --task ground also {claim}" },
    samples = { default = 1, type = "integer", min = 1, help = "How many SNOs to write for each claim" },
    temperature = { type = "number", min = 0, help = "For sampling [default: 0, or 0.7 with several samples]" },
    max_tokens = { default = 512, type = "integer", min = 1, help = "The most tokens in one SNO" },
    nli = encoders.nli_flag,
    embedder = encoders.embedder_flag("that compares a hypothesis with the gold claim"),
  },

  items = function(flags)
    generator = completions.generator(flags)
    local task = flags.task or generator and tasks.all[generator.task] and generator.task or "extract"
    template = flags.prompt and fs.read(flags.prompt):gsub("\r\n", "\n") or tasks.all[task].prompt
    tasks.check_template(template, task, flags.prompt or "claims.sno.tasks")
    local chosen = flags.completions and claim_selection.read(flags, task)
      or claim_selection.for_generation(flags, task, generator and generator.trained)
    tools = encoders.tools(flags, inputs.corpus(chosen.files.corpus))
    local items = completions.samples(chosen, flags)
    run.record({ claims = chosen.files.claims, corpus = chosen.files.corpus, task = task })
    -- Fetches the model now, so that a wrong name is reported before any generation is paid for.
    tools.nli:max_tokens()
    local members = flags.population and population.read(flags.population, tools)
    local trusted = members and population.trusted(members) or population.supported(chosen.all)
    variance, nearest =
      chirality.variance(chosen.all, tools.embedder), population.nearest_among(trusted, tools.embedder)
    return items
  end,

  row = function(item, flags)
    local prompt = tasks.prompt(template, item.claim, tasks.documents(item.claim, tools.corpus))
    local completion, truncated = completions.get(item, generator, prompt, tools.corpus, flags)
    local row = scoring.row(completion, item.claim, tools, variance, nearest)
    row.prompt = item.given and (item.given.prompt or json.null) or prompt
    row.truncated = truncated == nil and json.null or truncated
    row.written_by = generator and generator.spec or flags.completions or "baseline:" .. flags.baseline
    row.adapter = generator and generator.adapter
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
