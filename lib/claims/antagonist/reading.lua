-- What the judge says of an SNO, for the calibrated rules. They call the model themselves, because a row's scores
-- may come from another model than the thresholds were fitted for. With the same model, the calls are cached.

local grounding = require("warrant.grounding")
local lists = require("claims.lists")
local support = require("claims.support")
local task = require("warrant.task")
local validate = require("warrant.validate")

local reading = {}

---Rules look up claims and documents with this.
reading.by_id = lists.by_id

---What one passage says of one claim.
---@class claims.Stance
---@field entailment number
---@field contradiction? number Nil with a two-label checker.
---@field similarity? number Of a document: the cosine of its nearest sentence.
---@field quotes { source: string, text: string }[]

---Several rules ask the same of an SNO.
---@generic F: function
---@param read F
---@return F
local function once_for_each_sno(read)
  local known = setmetatable({}, { __mode = "k" })
  return function(sno, ...)
    known[sno] = known[sno] or read(sno, ...)
    return known[sno]
  end
end

---@param claim { id: string, text: string, document?: string }
---@return { source: string, text: string }
function reading.quote(claim)
  local citation = claim.document and (" (document %s)"):format(claim.document) or ""
  return { source = claim.id .. citation, text = claim.text }
end

---Each document's stance on a claim, as `claims check` reads it. One with no text has none.
---@param claim string
---@param documents claims.Document[]
---@param tools claims.Tools
---@return claims.Stance[]
function reading.stances(claim, documents, tools)
  local stances = {}
  local findings = task.map(documents, function(document)
    return grounding.read(claim, document, { judge = tools.nli, embedder = tools.embedder })
  end)
  for _, finding in ipairs(findings) do
    local quotes = {}
    for position, sentence in ipairs(finding.quotes) do
      quotes[position] = { source = "document " .. finding.doc_id, text = sentence.text }
    end
    stances[#stances + 1] = finding.entailment
      and {
        entailment = finding.entailment,
        contradiction = finding.contradiction,
        similarity = finding.similarity,
        quotes = quotes,
      }
  end
  return stances
end

---The stances on c1 of the given documents that the SNO cites.
---@type fun(sno: warrant.Sno, documents: claims.Document[], tools: claims.Tools): claims.Stance[]
reading.of_documents = once_for_each_sno(function(sno, documents, tools)
  local given, cited = reading.by_id(documents), {}
  for _, id in ipairs(sno.hypothesis and validate.citations(sno, {}).cited_ids or {}) do
    cited[#cited + 1] = given[id]
  end
  return reading.stances(sno.hypothesis, cited, tools)
end)

local all_relations = once_for_each_sno(function(sno, tools)
  return support.relations({ sno = sno, nli = tools.nli })
end)

---The stance of each relation's first claim on its second.
---@param sno warrant.Sno
---@param label "supports"|"refutes"
---@param tools claims.Tools
---@return (claims.Stance|{ from: string, to: string })[]
function reading.of_relations(sno, label, tools)
  local claims, stances = reading.by_id(sno.claims), {}
  for _, relation in ipairs(all_relations(sno, tools)) do
    if relation.label == label then
      table.insert(stances, setmetatable({ quotes = { reading.quote(claims[relation.from]) } }, { __index = relation }))
    end
  end
  return stances
end

---The stances on one claim of those that the SNO says support or refute it, and for c1 also of the cited documents.
---@param id string
---@param label "supports"|"refutes"
---@param sno warrant.Sno
---@param documents claims.Document[]
---@param tools claims.Tools
---@return claims.Stance[]
function reading.on_claim(id, label, sno, documents, tools)
  local stances = { table.unpack(id == "c1" and reading.of_documents(sno, documents, tools) or {}) }
  for _, relation in ipairs(reading.of_relations(sno, label, tools)) do
    stances[#stances + 1] = relation.to == id and relation or nil
  end
  return stances
end

---Whether these come from a two-label checker. A rule that needs contradiction then gives `json.null`.
---@param stances claims.Stance[]
---@return boolean
function reading.lacks_contradiction(stances)
  return stances[1] ~= nil and stances[1].contradiction == nil
end

---How much more passages contradict a claim than support it, from 0 to 1: the mean of their log-odds of contradiction
---to entailment, as a probability. It ignores "neutral", which NLI says of much scientific evidence either way.
---@param stances claims.Stance[]
---@return number?
function reading.lean(stances)
  local sum = 0
  for _, stance in ipairs(stances) do
    sum = sum + math.log((stance.contradiction + 1e-9) / (stance.entailment + 1e-9))
  end
  return #stances > 0 and 1 / (1 + math.exp(-sum / #stances)) or nil
end

---@generic T: claims.Stance
---@param stances T[]
---@param field "entailment"|"contradiction"|"similarity"
---@return T?
function reading.strongest(stances, field)
  local best
  for _, stance in ipairs(stances) do
    best = (not best or stance[field] > best[field]) and stance or best
  end
  return best
end

return reading
