-- Runs one question through the stages. However the turn ends, it leaves a cocoon.

local json = require("warrant.json")
local redaction = require("audit.safety.redaction")
local run = require("warrant.run")
local schema = require("audit.schema")
local sealed = require("warrant.sealed")
local stages = require("audit.stages")
local store = require("audit.store")
local system = require("warrant.system")
local text = require("warrant.text")
local verdict = require("audit.safety.verdict")
local write = require("audit.write")

local runner = {}

---The values that a cocoon gets if the stage that gives them is broken. The schema does not allow null for these.
local UNSCORED =
  { echo_risk = "unknown", cocoon_integrity = "failed", cocoon_integrity_score = 0, integrity_factors = json.object() }

---@class audit.Turn
local Turn = {}

---@class audit.SealedTurn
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

---Runs stages, and checks that each returns the fields that it declares.
---@param list audit.Stage[]
function Turn:run_stages(list)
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
  if verdict.is_unchecked(turn.v3) then
    table.insert(turn.failures, { stage = "guardian", message = "no stage gave a verdict" })
  end
end

---Withholds an answer that has no verdict, and hides API keys. This is done after the stages, so that it holds whatever
---a workspace's copy of one does.
---@param turn audit.Turn
local function enforce_safe_response(turn)
  local v3, answer = turn.v3, turn:get("answer")
  local response = answer and verdict.is_unchecked(v3) and verdict.notice or v3.user_response_text
  if answer and not verdict.is_cleared(v3) and response == answer.text then
    error("a stage would show an answer that the guardian has not cleared", 0)
  end
  response = sealed.without_keys(response or error("no stage gave user_response_text", 0))
  if response ~= v3.user_response_text then
    v3.user_response_text, v3.full_response_hash = response, text.digest(response)
  end
end

---@param turn audit.Turn
---@return audit.SealedTurn
local function complete(turn)
  turn:run_stages(stages.deciding)
  note_missing_verdict(turn)
  turn:run_stages(stages.closing)
  enforce_safe_response(turn)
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
    pcall(turn.run_stages, turn, { stage })
  end
  run.warn(("the turn was stopped before its answer was shown; its cocoon is %s"):format(write(turn).path))
end

---@param turn audit.Turn
---@param message string
---@return string message What the user is told.
local function stop(turn, message)
  local told = redaction.redact(message, turn.v3)
  if store.locate(turn.settings.store, turn.id) then
    return told
  end
  local is_sealed, problem = pcall(seal_stopped, turn, message)
  if is_sealed then
    return told
  end
  local cause = redaction.redact(tostring(problem), turn.v3)
  return ("no answer is shown, since it has no cocoon: %s"):format(cause == told and told or told .. "\n" .. cause)
end

---Makes a turn, without running any stage.
---@param query string
---@param settings audit.Settings
---@param earlier? audit.SealedTurn[]
---@return audit.Turn
function runner.new(query, settings, earlier)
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
---@param earlier? audit.SealedTurn[]
---@return audit.SealedTurn
function runner.run(query, settings, earlier)
  local turn = runner.new(query, settings, earlier)
  local withdraw = run.on_stop(function(message)
    return stop(turn, message)
  end)
  local is_sealed, result = pcall(complete, turn)
  local problem = not is_sealed and stop(turn, tostring(result))
  withdraw()
  if problem then
    run.stop(problem)
  end
  return result --[[@as audit.SealedTurn]]
end

return runner
