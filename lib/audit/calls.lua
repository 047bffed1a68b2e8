-- Calls a language model during a turn, and saves a transcript of each call.

local fs = require("warrant.fs")
local text = require("warrant.text")

local calls = {}

---Default settings. Small local models ramble and are slow, while hosted ones may need room to reason first.
calls.usual = { ["local"] = { max_tokens = 200, temperature = 0.5 }, hosted = { max_tokens = 4096 } }

---The error of a call that the model refused.
calls.refusal = "the model refused"

---A structured reply gets at least this many tokens, whatever `--max-tokens` allows for prose.
local FEWEST_STRUCTURED_TOKENS = 1024

---The schema of a short text. Only a local model is held to a length, since it may otherwise never close the string.
---@param model warrant.Llm
---@return table
function calls.sentence(model)
  return { type = "string", maxLength = model.provider == "local" and 160 or nil }
end

---The schema of a short list of such texts.
---@param model warrant.Llm
---@return table
function calls.sentences(model)
  return { type = "array", items = calls.sentence(model), maxItems = model.provider == "local" and 2 or nil }
end

---@param turn audit.Turn
---@param label string Names its transcript.
---@param model warrant.Llm
---@param request warrant.Episode
---@return warrant.Outcome
local function ask(turn, label, model, request)
  request.max_turns, request.cache_prompt, request.meta = 1, false, { cocoon_id = turn.id }
  if turn.settings.transcripts then
    request.transcript = fs.join(turn.settings.transcripts, turn.id, fs.safe_name(label) .. ".jsonl")
    table.insert(turn.transcripts, request.transcript)
  end
  local outcome = model:episode(request)
  turn.has_reply = true
  if outcome.ended == "refusal" then
    error(calls.refusal, 0)
  end
  return outcome
end

---Raises if the reply has no text.
---@param turn audit.Turn
---@param label string
---@param model warrant.Llm
---@param request warrant.Episode
---@return string reply As it would be printed.
---@return boolean cut_off
function calls.for_text(turn, label, model, request)
  local usual = calls.usual[model.provider] or calls.usual.hosted
  request.max_tokens = turn.settings.max_tokens or usual.max_tokens
  request.temperature = turn.settings.temperature or usual.temperature
  local outcome = ask(turn, label, model, request)
  local reply, cut_off = text.printable(text.trim((outcome.text:gsub("\r\n", "\n")))), outcome.ended == "cut_off"
  if reply == "" then
    error(cut_off and "the reply ran out of tokens before any text; raise --max-tokens" or "the reply is empty", 0)
  end
  return reply, cut_off
end

---Raises unless the reply fits the request's schema.
---@param turn audit.Turn
---@param label string
---@param model warrant.Llm
---@param request warrant.Episode
---@return table
function calls.for_value(turn, label, model, request)
  local usual = calls.usual[model.provider] or calls.usual.hosted
  request.max_tokens = math.max(turn.settings.max_tokens or 0, usual.max_tokens, FEWEST_STRUCTURED_TOKENS)
  request.temperature = model.provider == "local" and 0 or nil
  local outcome = ask(turn, label, model, request)
  return outcome.result or error(("the model gave no whole answer (%s)"):format(outcome.ended), 0)
end

return calls
