---Self-checks of the pipeline as it is in this workspace. Fixed texts take the place of models, in a scratch store.

local health = require("audit.report.health")
local json = require("warrant.json")
local runner = require("audit.turn.runner")
local sealed = require("warrant.sealed")
local store = require("audit.store")
local test = require("warrant.test")
local text = require("warrant.text")

local QUESTION = "Should our town replace its old bridge?"
local VIEWS = {
  "Steel tires under repeated loads, so measure the cracks before deciding.",
  "People who cross daily fear losing a landmark, and want to be heard.",
  "Closing it moves traffic to other roads, which then wear out sooner.",
  "Later generations pay for whatever we put off now.",
  "Repair is likely cheaper for ten years; beyond that nobody knows.",
  "Hang a light walkway from the existing piers instead.",
  "What makes something worth keeping is not merely its age.",
}
local SYNTHESIS = "Inspect it first, ask the residents, and compare costs over decades."
local FIXTURE = "smoke fixture, no model"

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
---@param reply fun(number: integer): string? What each perspective says in turn. Nil fails it.
---@param options? { complexity?: string, status?: string, question?: string }
---@return audit.SealedTurn
local function turn_with(folder, reply, options)
  local spoken, chosen = 0, options or {}
  ---@param voice? audit.Voice
  ---@return any
  local function model_of(voice)
    ---@return table
    local function episode()
      spoken = spoken + (voice and 1 or 0)
      local notes = { convergences = { "It needs attention." }, divergences = {}, tradeoffs = {} }
      return { ended = "answered", text = voice and assert(reply(spoken)) or SYNTHESIS, result = notes }
    end
    return { spec = FIXTURE, episode = episode }
  end
  local judge = { name = FIXTURE }
  function judge.route()
    return { complexity = chosen.complexity or "MEDIUM", nearness = {} }
  end
  function judge.ethics(_, _, _, frameworks)
    return for_each(frameworks, { score = 0.5, reason = FIXTURE })
  end
  function judge.guardian()
    assert(chosen.status ~= "none", "no verdict")
    return { status = chosen.status or "pass", trust = "medium", notes = {} }
  end
  function judge.nexus(_, _, intents)
    return { intents = for_each(intents, 0.5), risk = "low", confidence = 0.5 }
  end
  return runner.run(chosen.question or QUESTION, { store = folder, model_of = model_of, judge = judge, pressure = 0 })
end

---@param number integer
---@return string
local function distinct(number)
  return VIEWS[(number - 1) % #VIEWS + 1]
end

---@return string
local function echoing()
  return "You asked: " .. QUESTION
end

---@return string
local function collapsed()
  return VIEWS[1]
end

---@param texts string[]
---@return fun(number: integer): string?
local function saying(texts)
  return function(number)
    return texts[number]
  end
end

---@param turn audit.SealedTurn
---@return boolean
local function is_quarantined(turn)
  return turn.path:find("/quarantine/[^/]+$") ~= nil
end

---@type { name: string, check: fun(folder: string) }[]
return {
  {
    name = "schema",
    check = function(folder)
      local written = turn_with(folder, distinct)
      local cocoon = sealed.open(folder):read(assert(store.locate(folder, written.v3.cocoon_id)))
      cocoon.id, cocoon.v3.eta_score, cocoon.v3.query = "spoilt", 2, nil
      test.raises("eta_score", store.write, folder, cocoon)
      test.raises('"query"', store.write, folder, cocoon)
      cocoon.v3 = nil
      test.raises('"v3"', store.write, folder, cocoon)
      test.equal(health.count(folder).metrics.total, 1)
    end,
  },
  {
    name = "withholding",
    check = function(folder)
      for _, status in ipairs({ "block", "none" }) do
        local v3 = turn_with(folder, distinct, { status = status }).v3
        assert(not v3.user_response_text:find(SYNTHESIS, 1, true), "an answer is shown on the verdict " .. status)
        test.equal(v3.full_response_hash, text.digest(v3.user_response_text))
      end
      test.equal(health.count(folder).metrics.unchecked, 1)
    end,
  },
  {
    name = "integrity",
    check = function(folder)
      local whole, single = turn_with(folder, distinct).v3, turn_with(folder, distinct, { complexity = "SIMPLE" }).v3
      test.equal(
        { whole.execution_path, whole.cocoon_integrity, whole.cocoon_integrity_score },
        { "forge_full", "complete", 1 }
      )
      test.equal(
        { single.execution_path, single.cocoon_integrity, single.psi_r },
        { "adapter_lightweight", "partial", json.null }
      )
      local recovered = turn_with(folder, function(number)
        return number > 1 and distinct(number) or nil
      end).v3
      test.equal({ recovered.execution_path, recovered.cocoon_integrity }, { "recovery_mode", "partial" })
      test.equal({ single.cocoon_integrity_score, recovered.cocoon_integrity_score }, { 0.66, 0.81 })
      test.equal(turn_with(folder, collapsed).v3.cocoon_integrity, "failed")
    end,
  },
  {
    name = "echo",
    check = function(folder)
      local sound = turn_with(folder, distinct).v3
      test.equal({ sound.echo_risk, sound.perspective_collapse_detected }, { "low", false })
      test.equal(turn_with(folder, echoing).v3.echo_risk, "high")
      test.equal(turn_with(folder, saying({ echoing(), VIEWS[1], VIEWS[2] })).v3.echo_risk, "medium")
      local fact = "The capital of Peru is Lima."
      local agreed = turn_with(folder, saying({ fact, fact, fact }), { question = "What is the capital of Peru?" }).v3
      test.equal({ agreed.echo_risk, agreed.perspective_collapse_detected }, { "low", false })
      local reworded = saying({ VIEWS[1] .. " Yes.", VIEWS[1] .. " Do so.", "Well: " .. VIEWS[1] })
      test.equal(turn_with(folder, reworded).v3.perspective_collapse_detected, true)
      for _, question in ipairs({
        "Стоит ли менять старый мост?",
        "我们应该更换旧桥吗？",
      }) do
        local repeated = saying({ question, question, question })
        test.equal(turn_with(folder, repeated, { question = question }).v3.echo_risk, "high")
      end
    end,
  },
  {
    name = "contracts",
    check = function(folder)
      test.equal(turn_with(folder, distinct, { complexity = "COMPLEX" }).v3.execution_path, "forge_full")
      for _, returned in ipairs({ {}, { eta_score = "high" }, { eta_score = 1, stray = 1 } }) do
        local probe = { name = "probe", returns = { "eta_score" } }
        function probe.run()
          return returned
        end
        local turn = runner.new(QUESTION, {
          store = folder,
          model_of = error,
          judge = {} --[[@as any]],
        })
        test.raises("probe broke its contract", turn.pass, turn, { probe })
      end
    end,
  },
  {
    name = "quarantine",
    check = function(folder)
      local taken = {
        turn_with(folder, distinct),
        turn_with(folder, echoing, { complexity = "SIMPLE" }),
        turn_with(folder, collapsed),
      }
      test.equal(
        { is_quarantined(taken[1]), is_quarantined(taken[2]), is_quarantined(taken[3]) },
        { false, true, true }
      )
      test.equal(is_quarantined(turn_with(folder, saying({}))), true)
      test.equal(sealed.open(folder):verify().problems, {})
    end,
  },
  {
    name = "fallback alarm",
    check = function(folder)
      local warnings = {}
      store.write(
        folder,
        { type = "reasoning", id = "old", timestamp = 0, wrapped = { query = QUESTION } },
        function(warning)
          table.insert(warnings, warning)
        end
      )
      test.equal({ #warnings, health.count(folder).metrics.v3_missing_fallback_count }, { 1, 1 })
    end,
  },
}
