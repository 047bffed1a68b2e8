---Stage 7: decides what the user is shown, and records how the turn came about: the models, the failures, and digests
---of the transcripts and Lua files.
---
---Two rules are applied after this stage, and hold however you edit it. An answer on which the safety check
---(`audit.guardian`) gave no verdict is replaced by a notice, and API keys are hidden.

local failures = require("audit.safety.failures")
local fs = require("warrant.fs")
local json = require("warrant.json")
local prompts = require("audit.prompts")
local run = require("warrant.run")
local text = require("warrant.text")

---@class audit.stage.build : audit.Stage
local build = {
  name = "build",
  returns = {
    "format",
    "cocoon_id",
    "timestamp",
    "query",
    "user_response_text",
    "full_response_hash",
    "execution_path",
    "model_inference_invoked",
    "orchestrator_trace_id",
    "runtime_version",
    "reason_for_fallback",
    "failures",
    "judge",
    "previous_cocoon_id",
    "models",
    "transcript_path",
    "transcript_digests",
    "lua_digests",
  },
}

---@param turn audit.Turn
---@return string
local function response_text(turn)
  local answer = not turn.was_stopped and turn:get("answer")
  if not answer then
    return ""
  end
  return turn:get("guardian_safety_status") == "block" and prompts.withheld or answer.text
end

---Returns `user_response_text` and the fields that describe the turn. `execution_path` is `recovery_mode` if anything
---failed, `adapter_lightweight` for a SIMPLE question, and otherwise `forge_full`.
---@param turn audit.Turn
---@return table<string, any>
function build.run(turn)
  local response, provenance, lua, transcripts = response_text(turn), run.provenance(), json.object(), json.object()
  for _, file in ipairs(provenance.lua) do
    lua[file.path] = file.sha256
  end
  for _, path in ipairs(turn.transcripts) do
    transcripts[assert(fs.name(path))] = fs.exists(path) and fs.digest(path) or nil
  end
  local has_failed, previous = #turn.failures > 0, turn.earlier[#turn.earlier]
  return {
    format = 1,
    cocoon_id = turn.id,
    timestamp = turn.started,
    query = turn.query,
    user_response_text = response,
    full_response_hash = text.digest(response),
    execution_path = has_failed and "recovery_mode"
      or turn:get("complexity") == "SIMPLE" and "adapter_lightweight"
      or "forge_full",
    model_inference_invoked = turn.has_reply,
    orchestrator_trace_id = turn.trace_id,
    runtime_version = "warrant " .. provenance.version,
    reason_for_fallback = has_failed and failures.summary(turn.failures) or json.null,
    failures = turn.failures,
    judge = turn.settings.judge.name,
    previous_cocoon_id = previous and previous.v3.cocoon_id or json.null,
    models = provenance.models,
    transcript_path = next(transcripts) and fs.parent(turn.transcripts[1]) or json.null,
    transcript_digests = transcripts,
    lua_digests = lua,
  }
end

return build
