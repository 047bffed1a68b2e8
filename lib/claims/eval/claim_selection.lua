-- Chooses the claims that `claims eval` has a model write about.

local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local lists = require("claims.lists")
local run = require("warrant.run")
local tasks = require("claims.sno.tasks")
local trained_claims = require("claims.train.trained_claims")

local claim_selection = {}

claim_selection.sample = { claims = "data/claims/claims.jsonl", corpus = "data/claims/corpus.jsonl" }

---No shipped training rows are made of these.
local HELD_OUT_SAMPLE =
  { claims = "data/claims/micro/claims_dev.jsonl", corpus = "data/claims/micro/corpus.jsonl", held_out = true }

---@class claims.ClaimSelection
---@field files { claims: string, corpus: string }
---@field all claims.Claim[] Those of the file.
---@field by_id table<string, claims.Claim>
---@field used claims.Claim[] Those that suit the task.

---@param files { claims?: string, corpus?: string } By default the sample.
---@param task string
---@return claims.ClaimSelection
function claim_selection.read(files, task)
  local path = files.claims or claim_selection.sample.claims
  local all = inputs.claims(path)
  local used = lists.filter(all, function(claim)
    -- With no labels to choose by, a claim that cites documents is taken as it is.
    return tasks.all[task].uses(claim) or not claim.gold and #claim.cited > 0
  end)
  local corpus = files.corpus or claim_selection.sample.corpus
  return { files = { claims = path, corpus = corpus }, all = all, by_id = inputs.by_id(all), used = used }
end

---An adapter is scored on a claim that it was trained on only if the user named the claims.
---@param flags table
---@param task string
---@param adapter? string
---@return claims.ClaimSelection
function claim_selection.for_generation(flags, task, adapter)
  local chosen = claim_selection.read(flags, task)
  local path, others = chosen.files.claims, trained_claims.exclude(chosen.used, adapter)
  local trained = #chosen.used - #others
  if #chosen.used == 0 then
    run.stop(("%s has no claim with the evidence or cited documents that the task %s needs"):format(path, task))
  elseif trained > 0 and flags.claims and not flags.held_out then
    run.warn(("the adapter was trained on %d of these claims; --held-out leaves them out"):format(trained))
    run.record({ trained_claims = trained })
  elseif trained > 0 and #others > 0 then
    run.log(("claims left out because the adapter was trained on them: %d"):format(trained))
    chosen.used = others
  elseif trained > 0 and (flags.claims or flags.corpus or fs.exists(path)) then
    run.stop(("the adapter was trained on every claim of %s; name others with --claims"):format(path))
  elseif trained > 0 then
    run.log("the adapter was trained on the usual sample, so it is scored on another")
    return claim_selection.for_generation(HELD_OUT_SAMPLE, task, adapter)
  end
  return chosen
end

return claim_selection
