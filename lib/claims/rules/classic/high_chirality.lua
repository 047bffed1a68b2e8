---Flags an SNO with high chirality, a measure of how far it is from the gold claim. Nearly any paraphrase of the gold
---claim has a high one.

local json = require("warrant.json")

---@type claims.Rule
return function(row, _, _, tools)
  local chirality, least = row.chirality, tools.classic
  if not chirality.score then
    return json.null
  elseif chirality.score < least.chirality then
    return nil
  end
  local overlap = chirality.evidence_overlap
  local is_high = chirality.score >= least.high_chirality and overlap and overlap >= least.evidence_overlap
  return {
    issue_type = "POLARITY_CONTRADICTION",
    severity = is_high and "HIGH" or "MEDIUM",
    details = {
      message = ("chirality is %.2f"):format(chirality.score),
      chirality_score = chirality.score,
      fisher_rao_distance = chirality.fisher_rao_distance,
      evidence_overlap = overlap,
      quotes = { row.gold_claim and { source = "gold claim", text = row.gold_claim } },
    },
  }
end
