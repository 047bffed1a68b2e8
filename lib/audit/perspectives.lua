---Stage 2: answers the question. Each chosen perspective answers on its own. For a COMPLEX question they then read each
---other's answers and answer again. Last, a model combines their answers into one, the synthesis, and lists where they
---agree and differ. The prompts are in `audit.prompts` and `audit.voices`.

local calls = require("audit.calls")
local json = require("warrant.json")
local prompts = require("audit.prompts")
local spoken_names = require("audit.views").spoken
local task = require("warrant.task")
local template = require("warrant.template")
local verdict = require("audit.safety.verdict")
local voices = require("audit.voices")

---@class audit.stage.perspectives : audit.Stage
local perspectives = {
  name = "perspectives",
  returns = {
    "perspectives",
    "active_perspectives",
    "answer",
    "synthesis_convergences",
    "synthesis_divergences",
    "synthesis_tradeoffs",
  },
}

---How many extra rounds a COMPLEX question gets.
local DEBATE_ROUNDS = 1
---In a conversation, the models see this many of the latest turns.
local REMEMBERED_TURNS = 8

---One perspective's part in a turn.
---@class audit.View
---@field name string
---@field model string
---@field adapter? string
---@field text any Its last answer, or `json.null` if it gave none.
---@field rounds string[] Its answer in each round.
---@field cut_off boolean Whether its last answer ran out of tokens.

---The conversation that the user has seen so far. A turn whose answer was withheld for lack of a verdict is left out.
---@param turn audit.Turn
---@return warrant.Message[]
local function history(turn)
  local messages = {}
  for position = math.max(#turn.earlier - REMEMBERED_TURNS, 0) + 1, #turn.earlier do
    local earlier = turn.earlier[position].v3
    if earlier.user_response_text ~= "" and not verdict.is_unchecked(earlier) then
      table.insert(messages, { role = "user", content = earlier.query })
      table.insert(messages, { role = "assistant", content = earlier.user_response_text })
    end
  end
  return messages
end

---@param views audit.View[]
---@param except? audit.View
---@return string
local function views_text(views, except)
  local paragraphs = {}
  for _, view in ipairs(views) do
    paragraphs[#paragraphs + 1] = view ~= except and ("%s: %s"):format(view.name, view.text) or nil
  end
  return table.concat(paragraphs, "\n\n")
end

---@param views audit.View[]
---@param rounds integer
---@return audit.View[]
local function answered_in(views, rounds)
  local spoken = {}
  for _, view in ipairs(views) do
    spoken[#spoken + 1] = #view.rounds >= rounds and view or nil
  end
  return spoken
end

---@param name string
---@return audit.Voice
local function voice_named(name)
  for _, voice in ipairs(voices) do
    if voice.name == name then
      return voice
    end
  end
  error(("there is no perspective '%s'"):format(name))
end

---Runs one round, in which all perspectives answer at once. After the first, each sees what the others said last.
---@param turn audit.Turn
---@param views audit.View[]
---@param round integer
local function run_round(turn, views, round)
  local requests = {}
  for position, view in ipairs(views) do
    local voice, messages, user = voice_named(view.name).prompt, history(turn), turn.query
    if round > 1 then
      table.insert(messages, { role = "user", content = turn.query })
      table.insert(messages, { role = "assistant", content = view.text })
      user = template.fill(prompts.debate, { voice = voice, others = views_text(views, view) })
    end
    requests[position] =
      { system = template.fill(prompts.perspective, { voice = voice }), messages = messages, user = user }
  end
  task.map(views, function(view, position)
    turn:attempt("perspective " .. view.name, function()
      local model = turn.settings.model_of(voice_named(view.name))
      view.text, view.cut_off = calls.for_text(turn, ("%s-%d"):format(view.name, round), model, requests[position])
      table.insert(view.rounds, view.text)
      turn.v3.active_perspectives = spoken_names(turn)
    end)
  end)
end

---@param turn audit.Turn
---@param views audit.View[]
---@return table? answer, table? notes
local function synthesise(turn, views)
  local model, messages = turn.settings.model_of(), history(turn)
  table.insert(
    messages,
    { role = "user", content = template.fill(prompts.synthesis, { views = views_text(views), query = turn.query }) }
  )
  local answer = turn:attempt("synthesis", function()
    local request = { system = prompts.synthesis_system, messages = messages }
    local reply, cut_off = calls.for_text(turn, "synthesis", model, request)
    return { text = reply, by = "synthesis", model = model.spec, cut_off = cut_off }
  end)
  local notes = answer
    and turn:attempt("synthesis notes", function()
      local list = calls.sentences(model)
      table.insert(messages, { role = "assistant", content = answer.text })
      return calls.for_value(turn, "synthesis-notes", model, {
        system = prompts.synthesis_system,
        messages = messages,
        user = prompts.notes,
        schema = {
          type = "object",
          required = { "convergences", "divergences", "tradeoffs" },
          properties = { convergences = list, divergences = list, tradeoffs = list },
        },
      })
    end)
  return answer, notes
end

---Returns `perspectives`, `active_perspectives`, `answer`, and the lists `synthesis_convergences`,
---`synthesis_divergences` and `synthesis_tradeoffs`. With no synthesis, `answer` is that of the first perspective that
---answered.
---@param turn audit.Turn
---@return table<string, any>
function perspectives.run(turn)
  local views = {}
  for position, name in ipairs(turn:get("routed_perspectives")) do
    local voice = voice_named(name)
    local model = turn.settings.model_of(voice).spec
    views[position] =
      { name = name, model = model, adapter = voice.adapter, text = json.null, rounds = {}, cut_off = false }
  end
  -- Stored now, so that a turn which is stopped midway keeps what was said.
  turn.v3.perspectives = views
  run_round(turn, views, 1)
  for round = 2, turn:get("complexity") == "COMPLEX" and 1 + DEBATE_ROUNDS or 1 do
    local debaters = answered_in(views, round - 1)
    run_round(turn, #debaters > 1 and debaters or {}, round)
  end

  local spoken, answer, notes = answered_in(views, 1), nil, nil
  if #spoken > 1 then
    answer, notes = synthesise(turn, spoken)
  end
  local nearest = spoken[1]
  return {
    perspectives = views,
    active_perspectives = (spoken_names(turn)),
    answer = answer
      or nearest and { text = nearest.text, by = nearest.name, model = nearest.model, cut_off = nearest.cut_off }
      or json.null,
    synthesis_convergences = notes and notes.convergences or json.null,
    synthesis_divergences = notes and notes.divergences or json.null,
    synthesis_tradeoffs = notes and notes.tradeoffs or json.null,
  }
end

return perspectives
