---Stage 9: writes the turn's fields as a cocoon, the JSON record of one question, its answer and its checks. The cocoon
---is checked against `audit.schema` and sealed: its digest joins the store's ledger, so that `audit verify` finds any
---later change. The module is a function, which takes the turn and returns `{ v3, path, head }`.

local json = require("warrant.json")
local schema = require("audit.schema")
local store = require("audit.store")

---@param turn audit.Turn
---@return audit.SealedTurn
return function(turn)
  local v3 = turn.v3
  -- The fields of stages that never ran become null. The schema refuses a null in a field that must have a value.
  for name in pairs(schema.fields) do
    if v3[name] == nil then
      v3[name] = json.null
    end
  end
  local receipt = store.write(turn.settings.store, {
    type = "reasoning_v3",
    id = v3.cocoon_id,
    timestamp = v3.timestamp,
    schema_version = "3.0",
    execution_path = v3.execution_path,
    model_inference_invoked = v3.model_inference_invoked,
    orchestrator_trace_id = v3.orchestrator_trace_id,
    cocoon_integrity = v3.cocoon_integrity,
    cocoon_integrity_score = v3.cocoon_integrity_score,
    wrapped = {
      query = v3.query,
      response = v3.user_response_text,
      adapter = turn:get("dominant_perspective") or "",
      timestamp = v3.timestamp,
      metadata = { complexity = v3.complexity },
    },
    v3 = v3,
  })
  return { v3 = v3, path = receipt.path, head = receipt.head }
end
