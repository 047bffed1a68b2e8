---Takes one question through the stages. However it ends, it leaves a cocoon.

local json = require("warrant.json")
local run = require("warrant.run")
local schema = require("audit.schema")
local stages = require("audit.stages")
local store = require("audit.store")
local system = require("warrant.system")
local write = require("audit.write")

local turns = {}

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

---@param turn audit.Turn
---@return audit.Sealed
local function seal(turn)
  turn:pass(stages.closing)
  return write(turn)
end

---@param turn audit.Turn
---@param message string
local function seal_stopped(turn, message)
  turn.was_stopped = true
  table.insert(turn.failures, { stage = "turn", message = message })
  run.warn(("the turn was stopped before its answer was shown; its cocoon is %s"):format(seal(turn).path))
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
    if not store.locate(settings.store, turn.id) then
      seal_stopped(turn, message)
    end
  end)
  local is_decided, problem = pcall(turn.pass, turn, stages.deciding)
  local is_sealed, sealed = pcall(is_decided and seal or seal_stopped, turn, tostring(problem))
  withdraw()
  if not (is_decided and is_sealed) then
    run.stop(is_sealed and tostring(problem) or "no answer is shown, since it has no cocoon: " .. tostring(sealed))
  end
  return sealed --[[@as audit.Sealed]]
end

return turns
