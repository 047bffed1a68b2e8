---Takes one question through the stages. However it ends, it leaves a cocoon.

local json = require("warrant.json")
local run = require("warrant.run")
local schema = require("audit.schema")
local stages = require("audit.stages")
local store = require("audit.store")
local system = require("warrant.system")
local withholding = require("audit.withholding")
local write = require("audit.write")

local turns = {}

---What a cocoon holds if the stage that gives these is broken. The schema allows them no null.
local UNSCORED =
  { echo_risk = "unknown", cocoon_integrity = "failed", cocoon_integrity_score = 0, integrity_factors = json.object() }

---@class audit.Turn
---@field id string Its cocoon's.
---@field trace_id string
---@field started number
---@field query string
---@field earlier audit.Sealed[] The turns before it in a conversation.
---@field settings audit.Settings
---@field v3 table<string, any> What the stages have returned so far.
---@field failures { stage: string, message: string }[]
---@field transcripts string[]
---@field has_reply boolean A language model has answered.
---@field was_stopped? boolean
local Turn = {}

---@class audit.Sealed
---@field v3 table
---@field path string
---@field head string

---A field that an earlier stage returned, or nil if it is unmeasured.
---@param field string
---@return any
function Turn:get(field)
  if self.v3[field] ~= json.null then
    return self.v3[field]
  end
end

---Calls what may fail, such as a model. A failure is recorded, and the turn goes on in `recovery_mode`.
---@generic T
---@param what string
---@param body fun(): T?
---@return T?
function Turn:attempt(what, body)
  local is_done, result = pcall(body)
  if is_done then
    return result
  end
  table.insert(self.failures, { stage = what, message = tostring(result) })
end

---Runs stages, and holds each to what it declares.
---@param list audit.Stage[]
function Turn:pass(list)
  for _, stage in ipairs(list) do
    local fields = stage.run(self)
    schema.check_stage(stage, fields)
    for name, value in pairs(fields) do
      self.v3[name] = value
    end
  end
end

---The guardian's stage may have been edited or taken out, and then nothing has recorded that it gave no verdict.
---@param turn audit.Turn
local function note_missing_verdict(turn)
  for _, failure in ipairs(turn.failures) do
    if failure.stage == "guardian" then
      return
    end
  end
  if withholding.is_unchecked(turn.v3) then
    table.insert(turn.failures, { stage = "guardian", message = "no stage gave a verdict" })
  end
end

---@param turn audit.Turn
---@return audit.Sealed
local function complete(turn)
  turn:pass(stages.deciding)
  note_missing_verdict(turn)
  turn:pass(stages.closing)
  local answer = turn:get("answer")
  if answer and not withholding.is_cleared(turn.v3) and turn.v3.user_response_text == answer.text then
    error("a stage would show an answer that the guardian has not cleared", 0)
  end
  return write(turn)
end

---Seals what there is, even if what stopped the turn is a fault in a closing stage.
---@param turn audit.Turn
---@param message string
local function seal_stopped(turn, message)
  turn.was_stopped, turn.v3.user_response_text = true, nil
  table.insert(turn.failures, { stage = "turn", message = message })
  for name, value in pairs(UNSCORED) do
    turn.v3[name] = value
  end
  for _, stage in ipairs(stages.closing) do
    pcall(turn.pass, turn, { stage })
  end
  run.warn(("the turn was stopped before its answer was shown; its cocoon is %s"):format(write(turn).path))
end

---@param turn audit.Turn
---@param message string
---@return string message What the user is told.
local function stop(turn, message)
  local told = withholding.censor(message, turn.v3)
  if store.locate(turn.settings.store, turn.id) then
    return told
  end
  local is_sealed, problem = pcall(seal_stopped, turn, message)
  if is_sealed then
    return told
  end
  local cause = withholding.censor(tostring(problem), turn.v3)
  return ("no answer is shown, since it has no cocoon: %s"):format(cause == told and told or told .. "\n" .. cause)
end

---A turn that no stage has seen.
---@param query string
---@param settings audit.Settings
---@param earlier? audit.Sealed[]
---@return audit.Turn
function turns.new(query, settings, earlier)
  local started, trace_id = system.now(), system.uuid()
  return setmetatable({
    id = ("cocoon_%d_%s"):format(math.floor(started), trace_id:sub(-12)),
    trace_id = trace_id,
    started = started,
    query = query,
    earlier = earlier or {},
    settings = settings,
    v3 = {},
    failures = {},
    transcripts = {},
    has_reply = false,
  }, { __index = Turn })
end

---Raises if the cocoon cannot be written, so no answer is ever given without one.
---@param query string
---@param settings audit.Settings
---@param earlier? audit.Sealed[]
---@return audit.Sealed
function turns.take(query, settings, earlier)
  local turn = turns.new(query, settings, earlier)
  local withdraw = run.on_stop(function(message)
    return stop(turn, message)
  end)
  local is_sealed, sealed = pcall(complete, turn)
  local problem = not is_sealed and stop(turn, tostring(sealed))
  withdraw()
  if problem then
    run.stop(problem)
  end
  return sealed --[[@as audit.Sealed]]
end

return turns
