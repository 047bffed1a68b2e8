---Flags an SNO that failed the citation gate (`claims.gate`) in its evaluation.

local lists = require("claims.lists")
local reading = require("claims.antagonist.reading")

---@type claims.Rule
return function(row, sno)
  if row.validation.citation_valid ~= false then
    return nil
  end
  local invented, cites = lists.set(row.validation.fabricated_ids or {}), #lists.pluck(sno.claims, "document") > 0
  local quotes = lists.map(sno.claims, function(claim)
    return invented[claim.document] and reading.quote(claim)
  end)
  local reasons, claims = { quotes[1] and "it cites a document that it was not given" }, reading.by_id(sno.claims)
  for _, piece in ipairs(row.validation.unsupported_evidence or {}) do
    reasons[#reasons + 1], quotes[#quotes + 1] = piece.message, claims[piece.id] and reading.quote(claims[piece.id])
  end
  local message = #reasons > 0 and table.concat(reasons, "; ")
    or (cites or not row.completion) and "its evaluation refused its citations"
    or "it cites nothing"
  local details = { message = message, fabricated_ids = row.validation.fabricated_ids, quotes = quotes }
  return { issue_type = "CITATION_INVALID", severity = "HIGH", details = details }
end
