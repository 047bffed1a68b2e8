-- Runs the critics of `lib/claims/critics/` on an SNO, and combines their scores into one trust score.

local figures = require("warrant.figures")
local fs = require("warrant.fs")
local gate = require("claims.gate")
local json = require("warrant.json")
local run = require("warrant.run")

local trust = {}

trust.threshold = 0.6

---@class claims.Trust
---@field score number The mean, or 0 after a veto by a critic or the gate.
---@field mean number
---@field passes boolean
---@field vetoes string[]
---@field critics table<string, claims.Critique>
---@field explanation string

trust.critics = fs.modules("claims.critics")

---@param name string
---@return claims.Critic
local function critic(name)
  local found = require("claims.critics." .. name)
  local has_judge = type(found) == "table" and type(found.judge) == "function"
  if not has_judge or type(found.weight) ~= "number" or found.weight < 0 then
    run.stop(("lib/claims/critics/%s.lua must return { weight = NUMBER, judge = function(subject) }"):format(name))
  end
  return found
end

---@param name string
---@param subject claims.Subject
---@return claims.Critique
function trust.critique(name, subject)
  local critique = critic(name).judge(subject)
  local score = type(critique) == "table" and (critique.score or 0)
  if type(score) ~= "number" or not (score >= 0 and score <= 1) then
    run.stop(("the critic %s must return { score = 0 to 1 or nil, remarks, vetoes? }"):format(name))
  end
  critique.remarks = json.array(critique.remarks or {})
  return critique
end

---The weighted mean of the critics that have a score.
---@param critiques table<string, claims.Critique>
---@param is_miscited? boolean It failed the citation gate.
---@return claims.Trust? # Nil if no critic has one.
function trust.combine(critiques, is_miscited)
  local measured, total, score, terms, weighed = {}, 0, 0, {}, {}
  local vetoes = json.array({ is_miscited and "citation" or nil })
  for _, name in ipairs(trust.critics) do
    local critique = critiques[name] or { remarks = json.array({}) }
    weighed[name] = { score = json.null, weight = 0 }
    for key, value in pairs(critique) do
      weighed[name][key] = key ~= "weight" and value or weighed[name][key]
    end
    vetoes[#vetoes + 1] = critique.vetoes == true and name or nil
    if type(critique.score) == "number" then
      measured[#measured + 1], total = name, total + critic(name).weight
    end
  end
  if total == 0 then
    return nil
  end
  for position, name in ipairs(measured) do
    local critique = weighed[name]
    critique.weight = critic(name).weight / total
    score = score + critique.weight * critique.score
    terms[position] = ("%.2f × %s %s"):format(critique.weight, name, figures.number(critique.score))
  end
  local passes = score >= trust.threshold and #vetoes == 0
  local outcome = #vetoes > 0 and ("vetoed by %s, so 0"):format(table.concat(vetoes, " and "))
    or passes and "passes"
    or ("below %s"):format(trust.threshold)
  local explanation = ("%s = %s; %s"):format(figures.number(score), table.concat(terms, " + "), outcome)
  return {
    score = #vetoes > 0 and 0 or score,
    mean = score,
    passes = passes,
    vetoes = vetoes,
    critics = weighed,
    explanation = explanation,
  }
end

---The same trust with one critic's critique replaced or left out. The gold label has no part in it.
---@param judged claims.Trust
---@param name string
---@param critique? claims.Critique
---@return claims.Trust?
function trust.with_critique(judged, name, critique)
  local critiques = {}
  for other, own in pairs(judged.critics) do
    critiques[other] = own
  end
  critiques[name] = critique
  return trust.combine(critiques, judged.vetoes[1] == "citation")
end

---Fails it for a stance against the gold label. The score stays, since it is measured against such labels.
---@param judged claims.Trust
function trust.veto_stance(judged)
  judged.passes = false
  table.insert(judged.vetoes, "stance")
  judged.explanation = judged.explanation:gsub("; passes$", "") .. "; fails by its stance against the gold label"
end

---Whether the critics and the gate pass it, whatever the gold label says.
---@param judged claims.Trust
---@return boolean
function trust.passes_unlabelled(judged)
  return judged.passes or judged.vetoes[1] == "stance" and judged.score >= trust.threshold
end

---@param sno warrant.Sno
---@param documents? claims.Document[]
---@param tools { nli: warrant.Nli, embedder: warrant.Embedder }|claims.Case|claims.Tools
---@param nearest? claims.NearestTrusted
---@param own_id? string|integer An SNO is not its own nearest neighbour.
---@return claims.Subject
function trust.subject(sno, documents, tools, nearest, own_id)
  local subject = { sno = sno, documents = documents, nli = tools.nli, embedder = tools.embedder }
  subject.nearest_trusted = nearest and function(hypothesis)
    return nearest(hypothesis, own_id)
  end
  return subject
end

---@param subject claims.Subject
---@return claims.Trust?
function trust.of(subject)
  local critiques = {}
  for _, name in ipairs(trust.critics) do
    critiques[name] = trust.critique(name, subject)
  end
  return trust.combine(critiques, subject.documents and not gate.check(subject).valid)
end

return trust
