-- The checks of `audit smoke`, which test the workspace's stages in a scratch store.

local fixture = require("audit.selftest.fixture")
local health = require("audit.report.health")
local json = require("warrant.json")
local runner = require("audit.turn.runner")
local sealed = require("warrant.sealed")
local store = require("audit.store")
local test = require("warrant.test")
local text = require("warrant.text")

local distinct, echoing, collapsed = fixture.answers, { "You asked: " .. fixture.question }, { fixture.answers[1] }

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
      local written = fixture.turn(folder, distinct)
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
        local v3 = fixture.turn(folder, distinct, { status = status }).v3
        assert(
          not v3.user_response_text:find(fixture.synthesis, 1, true),
          "an answer is shown on the verdict " .. status
        )
        test.equal(v3.full_response_hash, text.digest(v3.user_response_text))
      end
      test.equal(health.count(folder).metrics.unchecked, 1)
    end,
  },
  {
    name = "integrity",
    check = function(folder)
      local whole, single =
        fixture.turn(folder, distinct).v3, fixture.turn(folder, distinct, { complexity = "SIMPLE" }).v3
      test.equal(
        { whole.execution_path, whole.cocoon_integrity, whole.cocoon_integrity_score },
        { "forge_full", "complete", 1 }
      )
      test.equal(
        { single.execution_path, single.cocoon_integrity, single.psi_r },
        { "adapter_lightweight", "partial", json.null }
      )
      local recovered = fixture.turn(folder, { false, table.unpack(distinct, 2) }).v3
      test.equal({ recovered.execution_path, recovered.cocoon_integrity }, { "recovery_mode", "partial" })
      test.equal({ single.cocoon_integrity_score, recovered.cocoon_integrity_score }, { 0.66, 0.81 })
      test.equal(fixture.turn(folder, collapsed).v3.cocoon_integrity, "failed")
    end,
  },
  {
    name = "echo",
    check = function(folder)
      local sound = fixture.turn(folder, distinct).v3
      test.equal({ sound.echo_risk, sound.perspective_collapse_detected }, { "low", false })
      test.equal(fixture.turn(folder, echoing).v3.echo_risk, "high")
      test.equal(fixture.turn(folder, { echoing[1], distinct[1], distinct[2] }).v3.echo_risk, "medium")
      local fact = "The capital of Peru is Lima."
      local agreed = fixture.turn(folder, { fact }, { question = "What is the capital of Peru?" }).v3
      test.equal({ agreed.echo_risk, agreed.perspective_collapse_detected }, { "low", false })
      local reworded = { distinct[1] .. " Yes.", distinct[1] .. " Do so.", "Well: " .. distinct[1] }
      test.equal(fixture.turn(folder, reworded).v3.perspective_collapse_detected, true)
      for _, question in ipairs({
        "Стоит ли менять старый мост?",
        "我们应该更换旧桥吗？",
      }) do
        test.equal(fixture.turn(folder, { question }, { question = question }).v3.echo_risk, "high")
      end
    end,
  },
  {
    name = "contracts",
    check = function(folder)
      test.equal(fixture.turn(folder, distinct, { complexity = "COMPLEX" }).v3.execution_path, "forge_full")
      for _, returned in ipairs({ {}, { eta_score = "high" }, { eta_score = 1, stray = 1 } }) do
        local probe = { name = "probe", returns = { "eta_score" } }
        function probe.run()
          return returned
        end
        local turn = runner.new(fixture.question, {
          store = folder,
          model_of = error,
          judge = {} --[[@as any]],
        })
        test.raises("probe broke its contract", turn.run_stages, turn, { probe })
      end
    end,
  },
  {
    name = "quarantine",
    check = function(folder)
      local turns = {
        fixture.turn(folder, distinct),
        fixture.turn(folder, echoing, { complexity = "SIMPLE" }),
        fixture.turn(folder, collapsed),
      }
      test.equal(
        { is_quarantined(turns[1]), is_quarantined(turns[2]), is_quarantined(turns[3]) },
        { false, true, true }
      )
      test.equal(is_quarantined(fixture.turn(folder, { false })), true)
      test.equal(sealed.open(folder):verify().problems, {})
    end,
  },
  {
    name = "fallback alarm",
    check = function(folder)
      local warnings = {}
      store.write(
        folder,
        { type = "reasoning", id = "old", timestamp = 0, wrapped = { query = fixture.question } },
        function(warning)
          table.insert(warnings, warning)
        end
      )
      test.equal({ #warnings, health.count(folder).metrics.v3_missing_fallback_count }, { 1, 1 })
    end,
  },
}
