-- The fields of a cocoon that a listing needs. Reading only these keeps a large store quick to list.

local V3 = {
  cocoon_id = true,
  timestamp = true,
  query = true,
  execution_path = true,
  echo_risk = true,
  perspective_collapse_detected = true,
  cocoon_integrity = true,
  cocoon_integrity_score = true,
  guardian_safety_status = true,
  user_response_text = true,
  answer = { by = true },
}
local fields = { type = true, id = true, wrapped = { query = true, response = true }, v3 = V3 }
for name in pairs(V3) do
  fields[name] = true
end

return fields
