---The labels of ideas. Prompts, schemas, the fanout and the analysis all come from this table.
---A key is lower-case words joined by single underscores.
---The scheme is that of Chen, Zhao and Cohan (arXiv:2607.01233).

---@class ideas.Label
---@field key string
---@field definition string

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

  -- How it goes about it.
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
