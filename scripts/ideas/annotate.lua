local annotations = require("ideas.annotations")
local asking = require("ideas.asking")
local collection = require("ideas.collection")
local holdings = require("ideas.holdings")
local judge = require("ideas.judge")
local ledger = require("ideas.ledger")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local places = require("ideas.places")
local run = require("warrant.run")

---@type warrant.Llm, string, ideas.Ledger, table<string, ideas.Outline>, ideas.Collected[]
local model, digest, saved, outlines, ideas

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
    places.must_exist(flags, "papers_dir", "runs_dir")
    model = llm.open(flags.provider)
    digest = judge.digest(model)
    -- Locked first, or a run that waited would take the rows of ideas made meanwhile for stale.
    local lock, held = ledger.lock(flags.annotations), holdings.load(flags, "shown")
    saved = ledger.open(flags.annotations, {
      lock = lock,
      digest = digest,
      redo = flags.redo,
      read = function(path)
        return (annotations.read(path, true))
      end,
      is_stale = function(row)
        return holdings.is_stale(held, row, annotations.is_of)
      end,
    })
    outlines = held.outlines
    ideas = collection.ideas(held, saved.all --[[@as ideas.Annotated[] ]])
    run.record({ left_out = { placeholders = holdings.report_placeholders(held, saved.all, annotations.is_of) } })
    if #ideas == 0 then
      run.stop("there are no ideas yet; `warrant ideas extract` and `warrant ideas ideate` make them")
    end
    return ideas
  end,

  row = function(collected, flags)
    local known = saved.current[collected.id] --[[@as ideas.Annotated?]]
    if known and annotations.is_of(known, collected.idea) then
      return { annotation = known.row.annotation, is_new = false }
    end
    local annotation, served = judge.annotate(model, collected, outlines[collected.paper_id], flags.max_tokens)
    local row = annotations.row(collected, digest)
    row.annotation, row.judge, row.label_digest = annotation, model.name, annotations.label_digest(annotation)
    row.served_model = served
    saved:add(collected.id, row)
    return { annotation = annotation, is_new = true }
  end,

  finish = function(rows, flags)
    saved:close(ideas, function(collected)
      return annotations.row(collected, digest)
    end)
    run.record({ output = flags.annotations })
    return ledger.progress(rows, "ideas are labelled")
  end,
  volatile = { "is_new" },
  metrics = { labelled_rate = metrics.mean(ledger.is_done) },
}
