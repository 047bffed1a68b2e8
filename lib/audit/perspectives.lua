---Stage 2: the perspectives answer at once, debate a COMPLEX question, and one synthesis joins them.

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

local DEBATE_ROUNDS = 1
---Of a conversation, the models see so many of the latest turns.
local REMEMBERED_TURNS = 8

---@class audit.View
---@field name string
---@field model string
---@field adapter? string
---@field text any Its last word, or `json.null` if it never spoke.
---@field rounds string[] All that it said.
---@field cut_off boolean

---What the user has seen so far. A turn with no verdict is left out, as one that is still to be answered.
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
---@param but? audit.View
---@return string
local function listed(views, but)
  local paragraphs = {}
  for _, view in ipairs(views) do
    paragraphs[#paragraphs + 1] = view ~= but and ("%s: %s"):format(view.name, view.text) or nil
  end
  return table.concat(paragraphs, "\n\n")
end

---@param views audit.View[]
---@param rounds integer
---@return audit.View[]
local function that_spoke(views, rounds)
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

---One round, in which all speak at once. After the first, each sees what the others said in the round before.
---@param turn audit.Turn
---@param views audit.View[]
---@param round integer
local function hold_round(turn, views, round)
  local requests = {}
  for position, view in ipairs(views) do
    local voice, messages, user = voice_named(view.name).prompt, history(turn), turn.query
    if round > 1 then
      table.insert(messages, { role = "user", content = turn.query })
      table.insert(messages, { role = "assistant", content = view.text })
      user = template.fill(prompts.debate, { voice = voice, others = listed(views, view) })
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
    { role = "user", content = template.fill(prompts.synthesis, { views = listed(views), query = turn.query }) }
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
  -- Put there now, so that a turn which is stopped midway keeps what was said.
  turn.v3.perspectives = views
  hold_round(turn, views, 1)
  for round = 2, turn:get("complexity") == "COMPLEX" and 1 + DEBATE_ROUNDS or 1 do
    local debaters = that_spoke(views, round - 1)
    hold_round(turn, #debaters > 1 and debaters or {}, round)
  end

  local spoken, answer, notes = that_spoke(views, 1), nil, nil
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
