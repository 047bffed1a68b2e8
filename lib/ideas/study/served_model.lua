-- Keeps one study to one model. A server may swap the model behind a name, which only its replies reveal.

local asking = require("ideas.asking")
local run = require("warrant.run")

local served_model = {}

---The model that the server named in the work that this run adds to.
---@type string?
local expected

---@param raw any A reply as the server sent it.
---@return string?
function served_model.of_reply(raw)
  return type(raw) == "table" and type(raw.model) == "string" and raw.model ~= "" and raw.model or nil
end

---Records the model behind a result that stays in the study.
---@param name? string
---@return string? problem If earlier results came from another model.
function served_model.record(name)
  expected = expected or name
  local form = "the server's replies name the model %s, but the study's saved work came from %s; "
    .. "go back to the earlier server, or start another study in other files"
  return name and name ~= expected and form:format(name, expected) or nil
end

---Calls `asking.for_value`, and stops the run if the accepted reply came from another model than the saved work.
---@param model warrant.Llm
---@param request warrant.Chat
---@param complaint? fun(value: table): string?
---@return table value, integer sample, string? served_model
function served_model.ask(model, request, complaint)
  local observed, name = setmetatable({}, { __index = model }), nil
  function observed.chat(_, sent)
    local reply = model:chat(sent)
    name = served_model.of_reply(reply.raw)
    return reply
  end
  local value, sample = asking.for_value(observed, request, complaint)
  local problem = served_model.record(name)
  return problem and run.stop(problem) or value, sample, name
end

return served_model
