-- Builds SNOs that are known to be sound or faulty: from people's labels, and by putting a fault into those.

local baselines = require("claims.eval.baselines")
local fs = require("warrant.fs")
local gold_labels = require("claims.sno.gold_labels")
local lists = require("claims.lists")
local run = require("warrant.run")
local sno_text = require("claims.sno.sno_text")
local tasks = require("claims.sno.tasks")
local validate = require("warrant.validate")

local test_snos = {}

---Sound SNOs: people's rationales, with the relation that they gave.
test_snos.sound = { SUPPORT = "sound_support", CONTRADICT = "sound_refutation" }

---The one fault that people's labels give: a claim that they refuted, written as supported.
local REFUTED = "refuted"

local fault_names = fs.modules("claims.faults")

test_snos.faults = { REFUTED, table.unpack(fault_names) }

---@class claims.TestSno
---@field id string
---@field claim claims.Claim
---@field kind string A fault, or one of `test_snos.sound`.
---@field is_faulty boolean

---@param claim claims.Claim
---@return string? label Nil unless all its evidence has the same.
local function label_of(claim)
  local labels = gold_labels.of(claim)
  return not (labels.SUPPORT and labels.CONTRADICT) and next(labels) or nil
end

---@param claims claims.Claim[]
---@param corpus claims.Corpus
---@return claims.TestSno[] plan, table<string, integer> left_out Labelled claims that give no SNO, by reason.
function test_snos.plan(claims, corpus)
  for _, name in ipairs(fault_names) do
    if type(require("claims.faults." .. name)) ~= "function" then
      run.stop(("lib/claims/faults/%s.lua must return a function(sno, source)"):format(name))
    elseif name == REFUTED or name:find("^sound_") then
      run.stop(("lib/claims/faults/%s.lua needs another name, since calibrate uses this one"):format(name))
    end
  end
  local plan, unquoted, mixed = {}, 0, 0
  for _, claim in ipairs(claims) do
    local label = label_of(claim)
    if not label and next(gold_labels.of(claim)) then
      mixed = mixed + 1
    elseif label and #gold_labels.evidence(claim, corpus) == 0 then
      unquoted = unquoted + 1
    elseif label then
      local faults = label == "SUPPORT" and fault_names or { REFUTED }
      for position, kind in ipairs({ test_snos.sound[label], table.unpack(faults) }) do
        local id = ("%s:%s"):format(claim.id, kind)
        table.insert(plan, { id = id, claim = claim, kind = kind, is_faulty = position > 1 })
      end
    end
  end
  if unquoted > 0 then
    run.warn(("claims left out because their evidence names no sentences: %d"):format(unquoted))
  end
  if mixed > 0 then
    run.warn(("claims left out because their evidence has both labels: %d"):format(mixed))
  end
  return plan, { no_sentences = unquoted, both_labels = mixed }
end

---@param claim claims.Claim
---@param claims claims.Claim[]
---@param tools claims.Tools
---@return claims.FaultSource
local function source_for(claim, claims, tools)
  local corpus = assert(tools.corpus)
  local own = tasks.documents(claim, corpus)
  local own_by_id = lists.by_id(own)
  ---@param id string
  ---@return boolean
  local function is_own(id)
    return own_by_id[id] ~= nil
  end
  return {
    claim = claim,
    corpus = corpus,
    other_document = function()
      for _, candidates in ipairs({ (tools.find(claim.text, #own + 1)), corpus.documents }) do
        for _, document in ipairs(candidates) do
          if not is_own(document.id) then
            return document
          end
        end
      end
    end,
    other_claim = function()
      local start = math.random(#claims)
      for step = 1, #claims do
        local other = claims[(start + step) % #claims + 1]
        if not (lists.find(other.cited, is_own) or lists.find(gold_labels.document_ids(other), is_own)) then
          return other
        end
      end
    end,
  }
end

---`hypothesis` is a copy of c1's text, and a fault may have changed either.
---@param faulty warrant.Sno
---@param hypothesis? string As it was.
---@return string
local function text_of(faulty, hypothesis)
  for _, claim in ipairs(faulty.claims) do
    if claim.id == "c1" and claim.text == hypothesis then
      claim.text = faulty.hypothesis or claim.text
    end
  end
  return sno_text.of(faulty)
end

---@param test claims.TestSno
---@param claims claims.Claim[]
---@param tools claims.Tools
---@return string? completion Nil if its fault does not apply.
function test_snos.completion(test, claims, tools)
  local write = test.kind == REFUTED and baselines.asserted or baselines.gold
  local sound = write(test.claim, assert(tools.corpus))
  if not test.is_faulty or test.kind == REFUTED then
    return sound
  end
  local sno = validate.sno(sound)
  local unchanged, hypothesis = sno_text.of(sno), sno.hypothesis
  local faulty = require("claims.faults." .. test.kind)(sno, source_for(test.claim, claims, tools))
  local is_sno = type(faulty) == "table" and faulty.claims and faulty.relations
  local completion = is_sno and text_of(faulty --[[@as warrant.Sno]], hypothesis) or faulty
  if completion and type(completion) ~= "string" then
    run.stop(("the fault %s must return an SNO, a text or nil"):format(test.kind))
  end
  return completion ~= unchanged and completion --[[@as string?]] or nil
end

return test_snos
