---Flags a row for which the model gave no answer, so that the other rules have nothing to read.

local sno_rows = require("claims.sno.sno_rows")

---@type claims.Rule
return function(row)
  return sno_rows.has_failed(row)
    and { issue_type = "GENERATION_FAILED", severity = "HIGH", details = { message = tostring(row.error) } }
end
