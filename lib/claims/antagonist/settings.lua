---What `claims antagonist` and `claims calibrate` both set up: flags, thresholds and the rules' tools.

local fs = require("warrant.fs")
local models = require("warrant.models")
local retrieval = require("claims.retrieval")
local run = require("warrant.run")

local settings = {}

---@class claims.Thresholds
---@field nli string The model that they were fitted for.
---@field claims_sha256? string Of the claims that they were fitted on.
---@field rules table<string, number>

---Adds the flags that both commands have.
---@param flags table<string, warrant.Flag>
---@return table<string, warrant.Flag>
function settings.with_flags(flags)
  flags.thresholds = { help = "a Lua file that `claims calibrate` wrote [default: the module claims.thresholds]" }
  flags.nli = { help = "hub name or folder [default: the one that the thresholds were fitted for]" }
  flags.embedder = { default = "sentence-transformers/all-MiniLM-L6-v2", help = "finds the sentences nearest a claim" }
  flags.chirality_threshold = { default = 0.55, min = 0, max = 1, help = "classic: least chirality for MEDIUM" }
  flags.high_chirality_threshold = { default = 0.65, min = 0, max = 1, help = "classic: least chirality for HIGH" }
  flags.evidence_overlap_threshold = { default = 0.2, min = 0, max = 1, help = "classic: least overlap for HIGH" }
  flags.entailment_threshold = {
    type = "number",
    min = 0,
    max = 1,
    help = "entailment below this is weak [default: by the thresholds; classic: 0.5]",
  }
  return flags
end

---@param flags table
---@return claims.Thresholds
function settings.thresholds(flags)
  local path = flags.thresholds
  local fitted = path and assert(load(fs.read(path), "@" .. path, "t"))() or require("claims.thresholds")
  if type(fitted) ~= "table" or type(fitted.nli) ~= "string" or type(fitted.rules) ~= "table" then
    run.stop((path or "lib/claims/thresholds.lua") .. " must return { nli = MODEL, rules = { RULE = NUMBER } }")
  end
  -- That rule's score is one less the entailment.
  fitted.rules.weak_entailment = flags.entailment_threshold and 1 - flags.entailment_threshold
    or fitted.rules.weak_entailment
  return fitted
end

---@param flags table
---@param thresholds claims.Thresholds
---@param corpus? claims.Corpus
---@return claims.Tools
function settings.tools(flags, thresholds, corpus)
  return {
    nli = models.nli(flags.nli or thresholds.nli),
    embedder = models.embedder(flags.embedder, { precision = "f32" }),
    corpus = corpus,
    find = corpus and retrieval.finder(corpus),
    classic = {
      chirality = flags.chirality_threshold,
      high_chirality = flags.high_chirality_threshold,
      entailment = flags.entailment_threshold or 0.5,
      evidence_overlap = flags.evidence_overlap_threshold,
    },
  }
end

return settings
