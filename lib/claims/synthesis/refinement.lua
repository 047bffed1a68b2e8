-- Has the model write a synthesis of two SNOs, and rewrite it until it is accepted or the rounds run out.

local json = require("warrant.json")
local judge = require("claims.synthesis.judge")
local population = require("claims.sno.population")
local prompt = require("claims.synthesis.prompt")
local trust = require("claims.sno.trust")

local refinement = {}

---A small model that decodes greedily gives the same answer whatever it is told to mend.
local LOCAL_TEMPERATURE = 0.6

---Of rejected attempts, the one that came nearest: one with a hypothesis, then the fewest findings, then the latest.
---@param rounds claims.Attempt[]
---@return claims.Attempt
local function best_of(rounds)
  local best = rounds[1]
  for _, attempt in ipairs(rounds) do
    best = attempt.hypothesis and (not best.hypothesis or #attempt.findings <= #best.findings) and attempt or best
  end
  return best
end

---Both parents and all of theirs, each once, with their scores.
---@param task claims.SynthesisTask
---@param context claims.SynthesisContext
---@return table[] lineage, integer generation
local function lineage_of(task, context)
  local lineage, is_listed, generation = {}, {}, 0
  ---@param entry table
  local function add(entry)
    lineage[#lineage + 1], is_listed[tostring(entry.id)] = not is_listed[tostring(entry.id)] and entry or nil, true
  end
  for _, parent in ipairs(task.parents) do
    local row, documents = parent.row, population.documents_of(parent, context.tools.corpus)
    local own = math.type(row.generation) and row.generation or 0
    generation = math.max(generation, own + 1)
    add({
      id = parent.id,
      generation = own,
      parents = row.parents,
      hypothesis = parent.text,
      completion = row.completion,
      trust = population.trust_of(parent)
        or trust.of(trust.subject(parent.sno, documents, context.tools, context.nearest, parent.id)),
    })
  end
  for _, parent in ipairs(task.parents) do
    for _, entry in ipairs(json.type(parent.row.lineage) == "array" and parent.row.lineage or {}) do
      if json.type(entry) == "object" then
        add(entry)
      end
    end
  end
  return lineage, generation
end

---@param task claims.SynthesisTask
---@param model warrant.Llm
---@param context claims.SynthesisContext
---@param flags table
---@return table
function refinement.row(task, model, context, flags)
  local rounds, is_local = {}, model.provider == "local"
  repeat
    local reply = model:chat({
      system = prompt.system,
      messages = prompt.messages(task, rounds[#rounds]),
      max_tokens = flags.max_tokens or is_local and 320 or 4096,
      temperature = flags.temperature or is_local and LOCAL_TEMPERATURE or nil,
      sample = #rounds + 1,
    })
    table.insert(rounds, judge.attempt(reply.text, reply.cut_off == true, task, context))
  until #rounds[#rounds].findings == 0 or #rounds > flags.refinements

  local row = { rounds = rounds, round_count = #rounds, doc_ids = task.ids, written_by = model.spec }
  for key, value in pairs(best_of(rounds)) do
    row[key] = value
  end
  row.accepted, row.shared_evidence, row.pair_score = #row.findings == 0, json.array(task.shared), task.pair.score
  row.lineage, row.generation = lineage_of(task, context)
  return row
end

return refinement
