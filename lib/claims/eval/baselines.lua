-- SNOs that no model wrote, to compare a model's figures with.

local gold_labels = require("claims.sno.gold_labels")
local sno_text = require("claims.sno.sno_text")

---@type table<string, fun(claim: claims.Claim, documents: claims.Document[], corpus: claims.Corpus): string>
return {
  ---The gold claim with people's rationales.
  gold = function(claim, _, corpus)
    return sno_text.from_evidence(claim.text, gold_labels.evidence(claim, corpus))
  end,

  ---The same with every relation written as `supports`, so that it does not give the label away.
  asserted = function(claim, _, corpus)
    local pieces = gold_labels.evidence(claim, corpus)
    for _, piece in ipairs(pieces) do
      piece.label = "supports"
    end
    return sno_text.from_evidence(claim.text, pieces)
  end,

  ---The first document's last sentence, as both the hypothesis and its evidence.
  copy = function(_, documents)
    local last = ""
    for _, sentence in ipairs(documents[1].sentences) do
      last = sentence ~= "" and sentence or last
    end
    return sno_text.from_evidence(last, { { document = documents[1].id, text = last, label = "supports" } })
  end,
}
