---The labels with which a judge model classifies research ideas. The module is a table with two lists of labels, called
---axes:
---
---- `opportunity_pattern`: the kind of gap that motivates an idea.
---- `method_paradigm`: the kind of method that it proposes.
---
---The prompts, the steering conditions and the analysis are all built from this table, so adding a label here is
---enough. After an edit, run `ideas annotate --redo` to label the saved ideas again. The scheme is that of Chen, Zhao
---and Cohan (arXiv:2607.01233).

---One label of an axis. Each axis needs at least two.
---@class ideas.Label
---@field key string Lower-case words joined by single underscores. `blank` is reserved.
---@field definition string What the judge is told, and what a model that is steered to this label is told.

---@type table<string, ideas.Label[]>
return {
  -- Why the work is worth doing.
  opportunity_pattern = {
    {
      key = "puzzle_contradiction",
      definition = "Published findings disagree with each other, or with what theory predicts.",
    },
    {
      key = "explanation_gap",
      definition = "Something is known to work or to happen, and nobody can say why.",
    },
    {
      key = "scope_mismatch",
      definition = "Existing work assumes conditions that the cases of interest do not meet.",
    },
    {
      key = "evidence_gap",
      definition = "A question stays open for want of data, a benchmark or a way to measure.",
    },
    {
      key = "bridge_opportunity",
      definition = "Two lines of work would gain from each other, and have not been connected.",
    },
    {
      key = "failure_risk_gap",
      definition = "Existing methods break, mislead or do harm in situations that matter.",
    },
    {
      key = "resource_bottleneck",
      definition = "Existing methods need more computation, data, time or human effort than can be spared.",
    },
  },

  -- How the work is done.
  method_paradigm = {
    {
      key = "synthesis_unification",
      definition = "Join separate methods or theories in one that covers them all.",
    },
    {
      key = "relax_extend_scope",
      definition = "Weaken an assumption, so that a known method or result reaches new cases.",
    },
    {
      key = "robustification",
      definition = "Find where a method fails, and change it so that it no longer does.",
    },
    {
      key = "formal_derivation",
      definition = "State the problem mathematically, and derive or prove the result.",
    },
    {
      key = "empirical_mapping",
      definition = "Measure systematically across conditions, to chart what happens where.",
    },
    {
      key = "artifact_system",
      definition = "Build a working system, tool or dataset, which is itself the contribution.",
    },
    {
      key = "optimization_search",
      definition = "Search, tune or scale within a design space to reach a better solution.",
    },
  },
}
