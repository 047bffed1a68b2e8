---The order of the audit's stages. A turn is one question on its way through them, and ends in a cocoon: a sealed JSON
---record of the question, the answer and every check. Each stage adds fields to the cocoon's main block, which is
---called `v3`.
---
---The module is a table with two lists. The `deciding` stages answer and check, and may call models. The `closing`
---stages run even if the turn is interrupted, so they must not call models. `audit.write` runs last.
---
---To add a stage, write `lib/audit/NAME.lua`, which returns an `audit.Stage`, and add its name to `deciding`.

---One step of a turn. The run stops if `run` returns other fields than `returns` lists.
---@class audit.Stage
---@field name string
---@field returns string[] The fields that it adds to `v3`. Give `json.null` for one that was not measured.
---@field run fun(turn: audit.Turn): table<string, any> Gives those fields, by name.

---What a stage is given. `turn:get(field)` reads a field that an earlier stage returned, or gives nil if it was not
---measured. `turn:attempt(name, f)` calls `f` and gives its result; if `f` raises, it records the failure under `name`
---and gives nil, and the turn goes on.
---@class audit.Turn
---@field id string The id of its cocoon.
---@field trace_id string A UUID.
---@field started number The time at which it began, in Unix seconds.
---@field query string The question.
---@field earlier audit.SealedTurn[] The earlier turns of a conversation. Each has its `v3`.
---@field settings audit.Settings The command's settings, such as `judge` and `model_of(voice)`.
---@field v3 table<string, any> The fields that the stages have returned so far.
---@field failures { stage: string, message: string }[] What has failed so far.
---@field transcripts string[] The paths of the transcripts of its model calls.
---@field has_reply boolean Whether a language model has replied.
---@field was_stopped? boolean Whether it was interrupted, or ended by an error.

---@param names string[] The names of modules in `lib/audit/`.
---@return audit.Stage[]
local function modules(names)
  local stages = {}
  for position, name in ipairs(names) do
    stages[position] = require("audit." .. name)
  end
  return stages
end

return {
  -- A turn that is stopped skips the rest of these.
  deciding = modules({ "route", "perspectives", "metrics", "ethics", "guardian", "nexus" }),
  -- These run however the turn ends, so they cannot wait for a model.
  closing = modules({ "echo", "build", "integrity" }),
}
