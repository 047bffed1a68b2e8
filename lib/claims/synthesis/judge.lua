-- Judges one attempt at a synthesis by the gates, the critics and the antagonist. It is accepted if none objects.

local antagonist = require("claims.antagonist")
local citation_gate = require("claims.gate")
local gates = require("claims.synthesis.gates")
local json = require("warrant.json")
local lists = require("claims.lists")
local population = require("claims.sno.population")
local text = require("warrant.text")
local topology = require("warrant.topology")
local trust = require("claims.sno.trust")
local validate = require("warrant.validate")

local judge = {}

---@class claims.SynthesisContext
---@field tools claims.Tools
---@field rules { name: string, check: claims.Rule }[]
---@field thresholds table<string, number>
---@field nearest claims.NearestTrusted
---@field is_known table<string, true> The population's hypotheses, folded.

---@param members claims.Member[]
---@param tools claims.Tools
---@param thresholds table<string, number>
---@return claims.SynthesisContext
function judge.context(members, tools, thresholds)
  return {
    is_known = lists.set(lists.map(lists.pluck(members, "text"), text.fold)),
    tools = tools,
    rules = antagonist.rules("calibrated"),
    thresholds = thresholds,
    nearest = population.nearest_among(population.trusted(members), tools.embedder),
  }
end

---Trust is a mean, so good quotes could carry a claim that nothing bears out, or one that is tied to nothing. These
---critics' remarks count even if it passes.
local STRICT = { grounding = true, logic = true }

---@param judged claims.Trust
---@param reject fun(source: string, message: string)
local function add_critics_objections(judged, reject)
  for _, name in ipairs(trust.critics) do
    local counts = type(judged.critics[name].score) == "number" and (STRICT[name] or not judged.passes)
    for _, remark in ipairs(counts and judged.critics[name].remarks or {}) do
      reject(name, remark)
    end
  end
  if not judged.passes then
    reject("trust", "its trust is " .. judged.explanation)
  end
end

---@param completion string
---@param is_cut_off boolean
---@param task claims.SynthesisTask
---@param context claims.SynthesisContext
---@return claims.Attempt
function judge.attempt(completion, is_cut_off, task, context)
  local sno, tools = validate.sno(completion), context.tools
  local subject = trust.subject(sno, task.documents, tools, context.nearest)
  -- A synthesis generalises from its quotes, and needs the titles to know what they are about.
  subject.with_titles = true
  local cited = citation_gate.check(subject)
  local attempt = {
    completion = completion,
    hypothesis = sno.hypothesis,
    truncated = is_cut_off,
    validation = {
      schema_valid = sno.valid,
      schema_errors = sno.errors,
      citation_valid = cited.valid,
      cited_ids = cited.cited_ids,
      fabricated_ids = cited.fabricated_ids,
      unsupported_evidence = cited.unsupported,
    },
    issues = json.array({}),
    findings = json.array({}),
  }
  ---@param source string
  ---@param message string
  local function reject(source, message)
    table.insert(attempt.findings, { source = source, message = message })
  end
  if is_cut_off then
    reject("schema", "the answer is too long, and was cut off; quote less")
  end
  for _, problem in ipairs(sno.errors) do
    reject("schema", (problem.line and ("line %d: "):format(problem.line) or "") .. problem.message)
  end
  if not sno.hypothesis then
    reject("schema", "start with CLAIM[c1]: and the new hypothesis")
    return attempt
  end

  attempt.trust = assert(trust.of(subject), "no critic has a weight")
  local input =
    { completion = completion, sno = sno, hypothesis = sno.hypothesis, citations = cited, task = task, tools = tools }
  for _, gate in ipairs(gates) do
    local objection = gate.check(input)
    if objection then
      reject(gate.name, objection)
    end
  end
  if #attempt.findings == 0 and context.is_known[text.fold(sno.hypothesis)] then
    reject("known", "another SNO says just this already; say something new")
  end
  add_critics_objections(attempt.trust, reject)
  -- The antagonist costs the most, and has nothing to add to an attempt that must be written again.
  if #attempt.findings == 0 then
    local shape = topology.analyze({ nodes = sno.claims, edges = sno.relations })
    local row = {
      claim_id = task.id,
      completion = completion,
      doc_ids = task.ids,
      validation = attempt.validation,
      cycles = shape.cycles,
      chirality = { polarity_conflict = shape.polarity_conflict },
    }
    attempt.issues = json.array(antagonist.issues(antagonist.findings(row, context.rules, tools), context.thresholds))
    for _, issue in ipairs(attempt.issues) do
      local details = type(issue.details) == "table" and issue.details.message or issue.details
      if antagonist.needs_action(issue.severity) then
        reject("antagonist", type(details) == "string" and details or issue.issue_type)
      end
    end
  end
  return attempt
end

return judge
