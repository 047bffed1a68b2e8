-- Asks a model for one structured answer, and asks again if the answer is unusable. It also makes the digests by which
-- saved work is reused.

local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local task = require("warrant.task")
local text = require("warrant.text")

local asking = {}

---How many replies one run asks for before it gives up on an item.
asking.attempts = 2

---Many local models are greedy by default, and would give the same useless reply again.
asking.local_temperature = 0.7

---An unusable reply is cached like any other. This file tells a later run to ask for a further sample.
local FAILURES = ".warrant/useless_replies.jsonl"

---@type table<string, integer>?
local failures

---@type table<string, warrant.Flag>
asking.flags = {
  provider = {
    required = true,
    help = "The language model to use, such as anthropic or local:HuggingFaceTB/SmolLM2-360M-Instruct",
  },
  max_tokens = { default = 4096, type = "integer", min = 1, help = "The most tokens in one reply" },
}

---A short digest of any value that JSON can hold.
---@param value any
---@return string
function asking.fingerprint(value)
  return text.digest(json.encode(value)):sub(1, 16)
end

---A digest of a model and of everything that it is sent, by which saved work shows whether it is out of date. The base
---URL is left out, since a server may move.
---@param model warrant.Llm
---@param parts table
---@return string
function asking.digest(model, parts)
  return asking.fingerprint({ model.provider, model.name, parts })
end

---The digest of the workspace's copy of a module, or false if there is none. A shipped file is not digested, or a
---release that changed a comment would make saved work out of date. Callers keep a revision number for that.
---@param module string
---@return string|false
function asking.edit_of(module)
  local path = fs.join("lib", (module:gsub("%.", "/")) .. ".lua")
  return fs.exists(path) and fs.digest(path)
end

---@param model warrant.Llm
---@param request warrant.Chat With a schema. Its `sample`, if any, is the first that may be used.
---@param complaint? fun(value: table): string? What is wrong with an answer that fits the schema.
---@return table value, integer sample
function asking.for_value(model, request, complaint)
  if not failures then
    failures = {}
    for _, row in ipairs(fs.exists(FAILURES) and jsonl.read(FAILURES, { resume = true }) or {}) do
      failures[row.request] = row.sample
    end
  end
  local earliest, problem = request.sample or 1, nil
  request.sample = nil
  local key = asking.digest(model, request)
  local first = math.max(earliest, (failures[key] or 0) + 1)
  for sample = first, first + asking.attempts - 1 do
    local reply
    request.sample = sample
    request.temperature = sample > 1 and model.provider == "local" and asking.local_temperature or nil
    problem, reply = task.attempt(function()
      return model:chat(request)
    end)
    problem = problem
      or reply.cut_off and "the reply ran out of tokens; raise --max-tokens"
      or not reply.value and ("the model gave no answer (%s)"):format(reply.stop_reason)
      or complaint and complaint(reply.value)
    if not problem then
      return reply.value, sample
    end
    jsonl.append(FAILURES, { request = key, sample = sample })
  end
  error(problem, 0)
end

return asking
