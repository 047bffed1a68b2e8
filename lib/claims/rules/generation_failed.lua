---The model gave no answer, so the other rules have nothing to find.

---@type claims.Rule
return function(row)
  return row.error
    and { issue_type = "GENERATION_FAILED", severity = "HIGH", details = { message = tostring(row.error) } }
end
