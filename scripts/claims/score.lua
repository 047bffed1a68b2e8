local inputs = require("claims.inputs")
local scifact = require("claims.scifact")

---@type warrant.Experiment
return {
  about = "Score a file of verdicts against gold labels, as SciFact's scorer does",
  flags = {
    claims = { default = "data/claims/claims.jsonl", help = "claims with gold evidence" },
    verdicts = { default = "data/claims/verdicts.jsonl", help = "rows of {id, evidence: {doc_id: {label, sentences}}}" },
  },

  items = function(flags)
    local verdicts, items = inputs.verdicts(flags.verdicts), {}
    for position, claim in ipairs(inputs.claims(flags.claims)) do
      local predictions = verdicts[inputs.key(claim.id or position, claim.place)]
      items[position] = { id = claim.id, claim = claim, predictions = predictions }
    end
    return items
  end,

  row = function(item, flags)
    if not item.predictions then
      error(("%s has no verdict for this claim"):format(flags.verdicts), 0)
    end
    return { gold = item.claim.gold and scifact.tally(item.predictions, item.claim.gold) }
  end,

  metrics = scifact.metrics(),
}
