---Builds SNOs whose soundness is known: from people's labels, and by spoiling those.

local fs = require("warrant.fs")
local gold_labels = require("claims.sno.gold_labels")
local run = require("warrant.run")
local sno_text = require("claims.sno.sno_text")
local tasks = require("claims.sno.tasks")
local validate = require("warrant.validate")

local test_snos = {}

---@class claims.FaultSource
---@field claim claims.Claim
---@field corpus claims.Corpus
---@field other_document fun(): claims.Document? The best match for the claim among those that it does not name.
---@field other_claim fun(): claims.Claim? A random one that names none of its documents.

---Spoils the sound SNO of a supported claim. It gives the changed SNO or a text, or nil if it does not apply.
---@alias claims.Fault fun(sno: warrant.Sno, source: claims.FaultSource): warrant.Sno|string|nil

---Sound SNOs: people's rationales, with the relation that they gave.
test_snos.sound = { SUPPORT = "sound_support", CONTRADICT = "sound_refutation" }

---The one fault that people's labels give: a claim that they refuted, written as supported.
local REFUTED = "refuted"

local spoilers = fs.modules("claims.faults")

test_snos.faults = { REFUTED, table.unpack(spoilers) }

---@class claims.Twin
---@field id string
---@field claim claims.Claim
---@field kind string A fault, or one of `twins.sound`.
---@field is_faulty boolean

---@param claim claims.Claim
---@return string? label Nil unless all its evidence has the same.
local function label_of(claim)
  local labels = gold_labels.of(claim)
  return not (labels.SUPPORT and labels.CONTRADICT) and next(labels) or nil
end

---@param claims claims.Claim[]
---@param corpus claims.Corpus
---@return claims.Twin[] plan, table<string, integer> left_out Labelled claims that give no SNO, by reason.
function test_snos.plan(claims, corpus)
  for _, name in ipairs(spoilers) do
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
      local faults = label == "SUPPORT" and spoilers or { REFUTED }
      for position, kind in ipairs({ test_snos.sound[label], table.unpack(faults) }) do
        table.insert(
          plan,
          { id = ("%s:%s"):format(claim.id, kind), claim = claim, kind = kind, is_faulty = position > 1 }
        )
      end
    end
  end
  if unquoted > 0 then
    run.warn(("claims that are left out, since their evidence names no sentences: %d"):format(unquoted))
  end
  if mixed > 0 then
    run.warn(("claims that are left out, since their evidence has both labels: %d"):format(mixed))
  end
  return plan, { no_sentences = unquoted, both_labels = mixed }
end

---@param claim claims.Claim
---@param claims claims.Claim[]
---@param tools claims.Tools
---@return claims.FaultSource
local function source_for(claim, claims, tools)
  local corpus, is_own = assert(tools.corpus), {}
  local own = tasks.documents(claim, corpus)
  for _, document in ipairs(own) do
    is_own[document.id] = true
  end
  ---@param ids string[]
  ---@return boolean
  local function names_own(ids)
    for _, id in ipairs(ids) do
      if is_own[id] then
        return true
      end
    end
    return false
  end
  return {
    claim = claim,
    corpus = corpus,
    other_document = function()
      for _, candidates in ipairs({ (tools.find(claim.text, #own + 1)), corpus.documents }) do
        for _, document in ipairs(candidates) do
          if not is_own[document.id] then
            return document
          end
        end
      end
    end,
    other_claim = function()
      local start = math.random(#claims)
      for step = 1, #claims do
        local other = claims[(start + step) % #claims + 1]
        if not (names_own(other.cited) or names_own(gold_labels.document_ids(other))) then
          return other
        end
      end
    end,
  }
end

---`hypothesis` is a copy of c1's text, and a fault may have changed either.
---@param spoilt warrant.Sno
---@param hypothesis? string As it was.
---@return string
local function written(spoilt, hypothesis)
  for _, claim in ipairs(spoilt.claims) do
    if claim.id == "c1" and claim.text == hypothesis then
      claim.text = spoilt.hypothesis or claim.text
    end
  end
  return sno_text.of(spoilt)
end

---@param twin claims.Twin
---@param claims claims.Claim[]
---@param tools claims.Tools
---@return string? completion Nil if its fault does not apply.
function test_snos.completion(twin, claims, tools)
  local pieces = gold_labels.evidence(twin.claim, assert(tools.corpus))
  for _, piece in ipairs(twin.kind == REFUTED and pieces or {}) do
    piece.label = "supports"
  end
  local sound = sno_text.from_evidence(twin.claim.text, pieces)
  if not twin.is_faulty or twin.kind == REFUTED then
    return sound
  end
  local sno = validate.sno(sound)
  local unchanged, hypothesis = sno_text.of(sno), sno.hypothesis
  local spoilt = require("claims.faults." .. twin.kind)(sno, source_for(twin.claim, claims, tools))
  local is_sno = type(spoilt) == "table" and spoilt.claims and spoilt.relations
  local completion = is_sno and written(spoilt --[[@as warrant.Sno]], hypothesis) or spoilt
  if completion and type(completion) ~= "string" then
    run.stop(("the fault %s must give an SNO, a text or nil"):format(twin.kind))
  end
  return completion ~= unchanged and completion --[[@as string?]] or nil
end

return test_snos
