-- Scores a pair of SNOs for `claims pairs`. What depends on one SNO alone is measured once, beforehand.

local json = require("warrant.json")
local opposition = require("claims.synthesis.pairs.opposition")
local population = require("claims.sno.population")
local run = require("warrant.run")
local task = require("warrant.task")
local trust = require("claims.sno.trust")

local scoring = {}

---Each list is in the order of `members`.
---@class claims.PairInputs
---@field members claims.Member[]
---@field vectors warrant.Vector[] The embeddings of their hypotheses.
---@field trusts claims.Trust[]
---@field backings (number|false)[]

---Novelty is measured again within this population, so that the evaluation's gold labels have no part in it.
---@param members claims.Member[]
---@param tools claims.PopulationTools
---@return claims.Trust[]
local function trust_of_each(members, tools)
  local trusted, unchecked = {}, 0
  local judged = task.map(members, function(member)
    local documents, stored = population.documents_of(member, tools.corpus), population.trust_of(member)
    unchecked = unchecked + ((stored or documents) and 0 or 1)
    local own = stored or trust.of(trust.subject(member.sno, documents, tools))
    return own and trust.with_critique(own, "novelty") or run.stop("no critic but novelty has a weight")
  end)
  if unchecked > 0 then
    run.warn(("the quotes of %d SNOs are not checked; give a --corpus that has their documents"):format(unchecked))
  end
  for place, member in ipairs(members) do
    trusted[#trusted + 1] = judged[place].passes and member or nil
  end
  local nearest = population.nearest_among(trusted, tools.embedder)
  return task.map(members, function(member, place)
    local subject = trust.subject(member.sno, nil, tools, nearest, member.id)
    return trust.with_critique(judged[place], "novelty", trust.critique("novelty", subject))
  end)
end

---@param members claims.Member[]
---@param tools claims.PopulationTools
---@return claims.PairInputs
function scoring.measure_each(members, tools)
  local vectors = task.map(members, function(member)
    return tools.embedder:embed(member.text)
  end)
  local trusts = trust_of_each(members, tools)
  local backings = task.map(members, function(member)
    return opposition.backing(member, tools.nli) or false
  end)
  return { members = members, vectors = vectors, trusts = trusts, backings = backings }
end

---@param pair claims.CandidatePair
---@param measured claims.PairInputs
---@param nli warrant.Nli
---@return table
function scoring.row(pair, measured, nli)
  local a, b = measured.members[pair.a], measured.members[pair.b]
  local shared, entanglement = opposition.shared_evidence(a, b)
  local opposed, ways = opposition.of(a, b, nli)
  local cosine = measured.vectors[pair.a]:cosine(measured.vectors[pair.b]) or 0
  local trust_a, trust_b = measured.trusts[pair.a].score, measured.trusts[pair.b].score
  local split = shared[1] and opposition.split(measured.backings[pair.a], measured.backings[pair.b])
  -- With a two-label checker, pairs are ranked by how surely neither hypothesis supports the other.
  local apart = opposed or (1 - math.max(ways[1].entailment, ways[2].entailment))
  return {
    score = opposition.score(apart, split, cosine, entanglement),
    split = split or json.null,
    opposition = opposed or json.null,
    contradiction = ways[1].contradiction and { ways[1].contradiction, ways[2].contradiction } or json.null,
    entanglement = entanglement or json.null,
    cosine = cosine,
    cscore = (1 - cosine) * trust_a * trust_b,
    shared_evidence = json.array(shared),
    hypothesis_a = a.text,
    hypothesis_b = b.text,
    trust_a = trust_a,
    trust_b = trust_b,
    truncated = ways[1].truncated or ways[2].truncated,
  }
end

---@param rows table[]
---@return table[] # Those that did not fail, the most opposed first.
function scoring.ranked(rows)
  local ranked, places = {}, {}
  for place, row in ipairs(rows) do
    ranked[#ranked + 1], places[row] = not row.error and row or nil, place
  end
  table.sort(ranked, function(a, b)
    return a.score > b.score or a.score == b.score and places[a] < places[b]
  end)
  return ranked
end

return scoring
