---The model gave no answer, so the other rules have nothing to find.

local sno_rows = require("claims.sno.sno_rows")

---@type claims.Rule
return function(row)
  return sno_rows.has_failed(row)
    and { issue_type = "GENERATION_FAILED", severity = "HIGH", details = { message = tostring(row.error) } }
end
