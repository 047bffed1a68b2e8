local at_stake = require("claims.check.at_stake")
local inputs = require("claims.datasets.inputs")
local row_fields = require("claims.datasets.row_fields")
local run = require("warrant.run")
local scifact = require("claims.scifact")

---@type warrant.Experiment
return {
  about = "Score a file of verdicts against gold labels, by the rules of the SciFact benchmark",
  flags = {
    claims = { default = "data/claims/claims.jsonl", help = "The claims, with their gold labels" },
    verdicts = { default = "data/claims/verdicts.jsonl", help = "Rows in SciFact's prediction format" },
  },

  items = function(flags)
    local verdicts, items, known = inputs.verdicts(flags.verdicts), {}, {}
    for position, claim in ipairs(inputs.claims(flags.claims)) do
      local id = row_fields.id(claim.id or position, claim.place)
      items[position], known[id] = { id = claim.id, claim = claim, predictions = verdicts[id] }, true
    end
    local unknown = 0
    for id in pairs(verdicts) do
      unknown = unknown + (known[id] and 0 or 1)
    end
    if unknown > 0 then
      run.warn(("%s has verdicts for claims that are not in %s: %d"):format(flags.verdicts, flags.claims, unknown))
    end
    return items
  end,

  row = function(item, flags)
    if not item.predictions then
      error(("%s has no verdict for this claim"):format(flags.verdicts), 0)
    end
    return { gold = item.claim.gold and scifact.tally(item.predictions, item.claim.gold) }
  end,

  identify = function(item)
    return { claim = item.claim.text, at_stake = at_stake(item.claim) }
  end,
  pair_by = "claim.text",
  metrics = scifact.metrics(),
}
