local asking = require("ideas.asking")
local extraction = require("ideas.corpus.extraction")
local metrics = require("warrant.metrics")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")

---@type warrant.Experiment
return {
  about = "Have a model restate each paper as the idea that its authors had",
  flags = {
    provider = asking.flags.provider,
    max_tokens = asking.flags.max_tokens,
    papers_dir = paths.flags.papers_dir,
    force = { default = false, help = "extract every paper's idea again, even if it has one" },
    redo = {
      default = false,
      help = "replace only placeholder ideas, and ideas extracted with another prompt or model",
    },
  },

  items = extraction.plan,
  row = extraction.run,

  show = function(row)
    return row.is_new and ("extracted %s"):format(row.id) or nil
  end,
  volatile = { "is_new" },
  finish = function(rows)
    return progress.summary(rows, "papers have an idea")
  end,
  metrics = { idea_rate = metrics.mean(progress.is_done) },
}
