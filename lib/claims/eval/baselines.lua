-- SNOs that no model wrote, to compare a model's figures with.

local gold_labels = require("claims.sno.gold_labels")
local sno_text = require("claims.sno.sno_text")
local tasks = require("claims.sno.tasks")

---@type table<string, fun(claim: claims.Claim, corpus: claims.Corpus): string>
return {
  ---The gold claim with people's rationales.
  gold = function(claim, corpus)
    return sno_text.from_evidence(claim.text, gold_labels.evidence(claim, corpus))
  end,

  ---The same with every relation written as `supports`, so that it does not give the label away.
  asserted = function(claim, corpus)
    local pieces = gold_labels.evidence(claim, corpus)
    for _, piece in ipairs(pieces) do
      piece.label = "supports"
    end
    return sno_text.from_evidence(claim.text, pieces)
  end,

  ---The first document's last sentence, as both the hypothesis and its evidence.
  copy = function(claim, corpus)
    local document, last = tasks.documents(claim, corpus)[1], ""
    for _, sentence in ipairs(document.sentences) do
      last = sentence ~= "" and sentence or last
    end
    return sno_text.from_evidence(last, { { document = document.id, text = last, label = "supports" } })
  end,
}
