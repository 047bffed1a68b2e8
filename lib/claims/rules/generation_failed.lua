---The model gave no answer, so the other rules have nothing to find.

local source = require("claims.antagonist.source")

---@type claims.Rule
return function(row)
  return source.has_failed(row)
    and { issue_type = "GENERATION_FAILED", severity = "HIGH", details = { message = tostring(row.error) } }
end
