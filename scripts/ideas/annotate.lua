local annotations = require("ideas.annotate.annotations")
local asking = require("ideas.asking")
local collection = require("ideas.annotate.collection")
local inventory = require("ideas.annotate.inventory")
local judge = require("ideas.annotate.judge")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local result_file = require("ideas.study.result_file")
local run = require("warrant.run")

---@type warrant.Llm, string, ideas.ResultFile, table<string, ideas.PaperSummary>, ideas.StudyIdea[]
local model, digest, saved, paper_summaries, ideas

---@type warrant.Experiment
return {
  about = "Have a judge model label each idea, without knowing who wrote it or how it was steered",
  flags = {
    provider = asking.flags.provider,
    max_tokens = asking.flags.max_tokens,
    redo = { default = false, help = "Replace the labels that were made with another prompt, taxonomy or judge" },
    papers_dir = paths.flags.papers_dir,
    runs_dir = paths.flags.runs_dir,
    annotations = paths.flags.annotations,
  },

  items = function(flags)
    paths.must_exist(flags, "papers_dir", "runs_dir")
    model = llm.open(flags.provider)
    digest = judge.digest(model)
    -- Lock before loading, or a run that had to wait would treat the rows added meanwhile as stale.
    local lock, study = paths.lock(flags.annotations), inventory.load(flags, "shown")
    saved = result_file.open(flags.annotations, {
      lock = lock,
      digest = digest,
      redo = flags.redo,
      read = annotations.read,
      is_stale = function(row)
        return inventory.is_stale(study, row)
      end,
    })
    paper_summaries = study.paper_summaries
    ideas = collection.ideas(study, saved.all --[[@as ideas.Annotation[] ]])
    run.record({ left_out = { placeholders = inventory.report_placeholders(study, saved.all) } })
    if #ideas == 0 then
      run.stop("there are no ideas yet; `warrant ideas extract` and `warrant ideas ideate` make them")
    end
    return ideas
  end,

  row = function(study_idea, flags)
    local known = saved.current[study_idea.id] --[[@as ideas.Annotation?]]
    if known and known:matches(study_idea.idea) then
      return { annotation = known.row.annotation, is_new = false }
    end
    local annotation, served = judge.annotate(model, study_idea, paper_summaries[study_idea.paper_id], flags.max_tokens)
    local row = annotations.row(study_idea, digest)
    row.annotation, row.judge, row.label_digest = annotation, model.name, annotations.label_digest(annotation)
    row.served_model = served
    saved:add(study_idea.id, row)
    return { annotation = annotation, is_new = true }
  end,

  finish = function(rows, flags)
    saved:close(ideas, function(study_idea)
      return annotations.row(study_idea, digest)
    end)
    run.record({ output = flags.annotations })
    return progress.summary(rows, "ideas are labelled")
  end,
  volatile = { "is_new" },
  metrics = { labelled_rate = metrics.mean(progress.is_done) },
}
