-- Runs a turn in which fixed texts take the place of the models.

local runner = require("audit.turn.runner")

local fixture = {}

fixture.question = "Should our town replace its old bridge?"
fixture.answers = {
  "Steel tires under repeated loads, so measure the cracks before deciding.",
  "People who cross daily fear losing a landmark, and want to be heard.",
  "Closing it moves traffic to other roads, which then wear out sooner.",
  "Later generations pay for whatever we put off now.",
  "Repair is likely cheaper for ten years; beyond that nobody knows.",
  "Hang a light walkway from the existing piers instead.",
  "What makes something worth keeping is not merely its age.",
}
fixture.synthesis = "Inspect it first, ask the residents, and compare costs over decades."
local MODEL_NAME = "smoke fixture, no model"

---@param entries { name: string }[]
---@param value any
---@return table<string, any>
local function for_each(entries, value)
  local values = {}
  for _, entry in ipairs(entries) do
    values[entry.name] = value
  end
  return values
end

---@param folder string
---@param replies (string|false)[] What the perspectives say in turn, starting over at its end. False fails one.
---@param options? { complexity?: string, status?: string, question?: string }
---@return audit.SealedTurn
function fixture.turn(folder, replies, options)
  local spoken, chosen = 0, options or {}
  ---@param voice? audit.Voice
  ---@return any
  local function model_of(voice)
    ---@return table
    local function episode()
      local reply = replies[spoken % #replies + 1]
      spoken = spoken + (voice and 1 or 0)
      local notes = { convergences = { "It needs attention." }, divergences = {}, tradeoffs = {} }
      return { ended = "answered", text = voice and assert(reply) or fixture.synthesis, result = notes }
    end
    return { spec = MODEL_NAME, episode = episode }
  end
  local judge = { name = MODEL_NAME }
  function judge.route()
    return { complexity = chosen.complexity or "MEDIUM", nearness = {} }
  end
  function judge.ethics(_, _, _, frameworks)
    return for_each(frameworks, { score = 0.5, reason = MODEL_NAME })
  end
  function judge.guardian()
    assert(chosen.status ~= "none", "no verdict")
    return { status = chosen.status or "pass", trust = "medium", notes = {} }
  end
  function judge.nexus(_, _, intents)
    return { intents = for_each(intents, 0.5), risk = "low", confidence = 0.5 }
  end
  return runner.run(
    chosen.question or fixture.question,
    { store = folder, model_of = model_of, judge = judge, pressure = 0 }
  )
end

return fixture
