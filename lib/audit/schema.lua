---The JSON Schema of a cocoon, the sealed record that the audit writes for each question. It also checks that each
---stage returns the fields that it declares. The format is version 3.0 of that of Codette, the project that the audit
---follows, with some fields added.

local json = require("warrant.json")
local run = require("warrant.run")
local validate = require("warrant.validate")

local schema = {}

---@param of table
---@return table
local function or_null(of)
  local copy = {}
  for key, value in pairs(of) do
    copy[key] = value
  end
  copy.type = of.type and { of.type, "null" }
  copy.enum = of.enum and { json.null, table.unpack(of.enum) }
  return copy
end

---@param properties table<string, table>
---@return table
local function object_requiring(properties)
  local required = {}
  for name in pairs(properties) do
    table.insert(required, name)
  end
  table.sort(required)
  return { type = "object", properties = properties, required = required }
end

local TEXT, NAME, BOOLEAN = { type = "string" }, { type = "string", minLength = 1 }, { type = "boolean" }
local TEXTS = { type = "array", items = TEXT }
local SHARE = { type = "number", minimum = 0, maximum = 1 }
local SHARES = { type = "object", additionalProperties = SHARE }
local COSINE = { type = "number", minimum = -1, maximum = 1 }
local TENSION = { type = "number", minimum = 0, maximum = 2 }
local DIGEST = { type = "string", pattern = "^[0-9a-f]{64}$" }
local DIGESTS = { type = "object", additionalProperties = DIGEST }
local LEVEL = { enum = { "low", "medium", "high" } }
local COMPLEXITY = { enum = { "SIMPLE", "MEDIUM", "COMPLEX" } }

---The schema of each field of a cocoon's main block, `v3`. A cocoon has all of them. A field that your own stage
---returns needs no entry, unless you want its value checked.
---@type table<string, table>
schema.fields = {
  cocoon_id = { type = "string", pattern = "^[A-Za-z0-9_]+$" },
  timestamp = { type = "number", minimum = 0 },
  query = NAME,
  user_response_text = TEXT,
  full_response_hash = DIGEST,
  execution_path = { enum = { "forge_full", "adapter_lightweight", "recovery_mode" } },
  model_inference_invoked = BOOLEAN,
  orchestrator_trace_id = { type = "string", format = "uuid" },
  runtime_version = NAME,
  reason_for_fallback = or_null(NAME),

  active_perspectives = or_null(TEXTS),
  dominant_perspective = or_null(NAME),
  epsilon_value = or_null(TENSION),
  gamma_coherence = or_null(COSINE),
  psi_r = or_null(COSINE),
  pairwise_tensions = or_null({ type = "object", additionalProperties = TENSION }),
  synthesis_convergences = or_null(TEXTS),
  synthesis_divergences = or_null(TEXTS),
  synthesis_tradeoffs = or_null(TEXTS),

  eta_score = or_null(SHARE),
  aegis_framework_scores = or_null(SHARES),
  aegis_dominant_framework = or_null(NAME),
  aegis_ethical_conflict_notes = or_null(TEXTS),
  guardian_safety_status = or_null({ enum = { "pass", "flag", "block" } }),
  guardian_trust_calibration = or_null(LEVEL),
  safety_notes = or_null(TEXTS),
  nexus_risk_level = or_null(LEVEL),
  nexus_confidence = or_null(SHARE),
  intent_vector = or_null(SHARES),

  echo_risk = { enum = { "low", "medium", "high", "unknown" } },
  perspective_collapse_detected = or_null(BOOLEAN),
  cocoon_integrity = { enum = { "complete", "partial", "failed" } },
  cocoon_integrity_score = SHARE,

  -- The fields below are not in Codette's format.
  format = { const = 1 },
  complexity = or_null(COMPLEXITY),
  judged_complexity = or_null(COMPLEXITY),
  routed_perspectives = or_null(TEXTS),
  route_notes = or_null(TEXTS),
  pressure = or_null(object_requiring({ level = SHARE, band = NAME, memory = or_null(SHARE), cpu = or_null(SHARE) })),
  perspectives = or_null({
    type = "array",
    items = object_requiring({ name = NAME, model = NAME, text = or_null(NAME), rounds = TEXTS, cut_off = BOOLEAN }),
  }),
  answer = or_null(object_requiring({ text = NAME, by = NAME, model = NAME, cut_off = BOOLEAN })),
  metric_vectors = or_null(NAME),
  aegis_framework_reasons = or_null({ type = "object", additionalProperties = TEXT }),
  echo_similarities = or_null(SHARES),
  integrity_factors = { type = "object", additionalProperties = object_requiring({ weight = SHARE, score = SHARE }) },
  judge = NAME,
  failures = { type = "array", items = object_requiring({ stage = NAME, message = TEXT }) },
  previous_cocoon_id = or_null(NAME),
  models = { type = "array" },
  transcript_path = or_null(NAME),
  transcript_digests = DIGESTS,
  lua_digests = DIGESTS,
}

local FIELDS = schema.fields
local WRAPPED = object_requiring({
  query = NAME,
  response = TEXT,
  adapter = TEXT,
  timestamp = FIELDS.timestamp,
  metadata = { type = "object" },
})

---The schema of a whole cocoon file.
schema.cocoon = object_requiring({
  type = { const = "reasoning_v3" },
  id = FIELDS.cocoon_id,
  timestamp = FIELDS.timestamp,
  schema_version = { const = "3.0" },
  execution_path = FIELDS.execution_path,
  model_inference_invoked = BOOLEAN,
  orchestrator_trace_id = FIELDS.orchestrator_trace_id,
  cocoon_integrity = FIELDS.cocoon_integrity,
  cocoon_integrity_score = SHARE,
  wrapped = WRAPPED,
  v3 = object_requiring(FIELDS),
})

---The schema of Codette's older records, which have no `v3`.
schema.legacy = object_requiring({
  type = { const = "reasoning" },
  id = FIELDS.cocoon_id,
  timestamp = FIELDS.timestamp,
  wrapped = { type = "object" },
})

---Stops the run if a stage's result has missing, extra or invalid fields, and lists them.
---@param stage audit.Stage
---@param returned any
function schema.check_stage(stage, returned)
  local declared, problems = json.object(), {}
  for _, name in ipairs(stage.returns) do
    declared[name] = FIELDS[name] or json.object()
  end
  local contract = object_requiring(declared)
  contract.additionalProperties = false
  local is_empty = type(returned) == "table" and not next(returned)
  for position, violation in ipairs(validate.schema(contract, is_empty and json.object() or returned).errors) do
    problems[position] = (violation.path == "" and "" or violation.path:sub(2) .. ": ") .. violation.message
  end
  if #problems > 0 then
    run.stop(("the stage %s broke its contract:\n  %s"):format(stage.name, table.concat(problems, "\n  ")))
  end
end

---The result for a stage that could measure nothing: each of its fields is `json.null`.
---@param stage audit.Stage
---@return table<string, any>
function schema.unmeasured(stage)
  local fields = {}
  for _, name in ipairs(stage.returns) do
    fields[name] = json.null
  end
  return fields
end

return schema
