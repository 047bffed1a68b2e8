local annotations = require("ideas.annotations")
local asking = require("ideas.asking")
local collection = require("ideas.collection")
local episodes = require("ideas.ideation.episodes")
local judge = require("ideas.judge")
local ledger = require("ideas.ledger")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local places = require("ideas.places")
local run = require("warrant.run")
local steering = require("ideas.steering")

---@type warrant.Llm, string, ideas.Ledger, table<string, ideas.Outline>
local model, digest, saved, outlines

---@type warrant.Experiment
return {
  about = "Have a judge label each idea on the taxonomy, blind to its author and its steering",
  flags = {
    provider = asking.flags.provider,
    max_tokens = asking.flags.max_tokens,
    redo = { default = false, help = "replace the annotations made with another prompt, taxonomy or judge" },
    papers_dir = places.flags.papers_dir,
    runs_dir = places.flags.runs_dir,
    annotations = places.flags.annotations,
  },

  items = function(flags)
    model = llm.open(flags.provider)
    digest = judge.digest(model)
    saved = ledger.open(flags.annotations, function(path)
      return annotations.read(path, true)
    end, digest, flags.redo)
    outlines = collection.outlines(flags.papers_dir)
    local ideas = collection.ideas(outlines, episodes.load(flags.runs_dir), saved.all --[[@as ideas.Annotated[] ]])
    if #ideas == 0 then
      run.stop("there are no ideas yet; `warrant ideas extract` and `warrant ideas ideate` make them")
    end
    for _, collected in ipairs(ideas) do
      local known = saved.current[collected.id] --[[@as ideas.Annotated?]]
      if known and not (known.labels and annotations.is_of(known, collected.idea)) then
        saved:retire(collected.id)
      end
    end
    return ideas
  end,

  row = function(collected, flags)
    local known = saved.current[collected.id]
    if known then
      return { annotation = known.row.annotation, is_new = false }
    end
    local annotation = judge.annotate(model, collected, outlines[collected.paper_id], flags.max_tokens)
    saved:add({
      paper_id = collected.paper_id,
      source = collected.source,
      condition = steering.stored(collected.condition),
      idea = collected.idea,
      annotation = annotation,
      judge = model.name,
      digest = digest,
    })
    return { annotation = annotation, is_new = true }
  end,

  finish = function(rows, flags)
    run.record({ output = flags.annotations })
    return ledger.progress(rows, "ideas are labelled")
  end,
  count_failed = true,
  metrics = { labelled_rate = metrics.mean(ledger.is_done) },
}
