local antagonist = require("claims.antagonist")
local failures = require("claims.eval.failures")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local judge = require("claims.synthesis.judge")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local pair_selection = require("claims.synthesis.pair_selection")
local population = require("claims.sno.population")
local prompt = require("claims.synthesis.prompt")
local report = require("claims.synthesis.report")
local run = require("warrant.run")
local settings = require("claims.antagonist.settings")
local text = require("warrant.text")
local trust = require("claims.sno.trust")

---A small model that decodes greedily gives the same answer whatever it is told to mend.
local LOCAL_TEMPERATURE = 0.6

---@type claims.Member[], claims.Bench, warrant.Llm
local members, bench, model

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

---@param parent claims.Member
---@return claims.Trust?
local function trust_of_parent(parent)
  local tools = bench.tools
  return trust.of({
    sno = parent.sno,
    documents = population.documents_of(parent, tools.corpus),
    nli = tools.nli,
    embedder = tools.embedder,
    nearest_trusted = function(hypothesis)
      return bench.nearest(hypothesis, parent.id)
    end,
  })
end

---The SNOs that were there, and the accepted ones. Of those with one hypothesis, the first joins.
---@param rows table[]
---@return table[] grown, table[] archived
local function sorted_out(rows)
  local grown, archived, first_with = {}, {}, {}
  for position, member in ipairs(members) do
    grown[position] = member.row
  end
  for _, row in ipairs(rows) do
    row.duplicate_of = row.accepted and first_with[text.fold(row.hypothesis)] or nil
    if row.accepted and not row.duplicate_of then
      grown[#grown + 1], first_with[text.fold(row.hypothesis)] = row, row.id
    elseif not row.error then
      table.insert(archived, row)
    end
  end
  return grown, archived
end

---@type warrant.Experiment
return {
  about = "Have a model reconcile opposed SNOs, and refine each until the gates, critics and antagonist accept it",
  flags = settings.with_calibrated_flags({
    provider = { required = true, help = "the model that writes, such as local:HuggingFaceTB/SmolLM2-1.7B-Instruct" },
    pairs = { help = "rows of {a, b} and any score [default: those of the latest `claims pairs`]" },
    input = { help = "the SNOs that they name [default: those that `claims pairs` read]" },
    corpus = { help = "the documents [default: those that `claims pairs` read]" },
    population = { help = "a file for the grown population, besides the one in the run's folder" },
    least_score = { default = 0.5, min = 0, max = 1, help = "of a pair that is taken up" },
    least_entanglement = { default = 0.3, min = 0, max = 1, help = "the same for its share of common documents" },
    refinements = { default = 5, type = "integer", min = 0, help = "further attempts after the first" },
    max_tokens = { type = "integer", min = 1, help = "of one attempt [default: 4096, and for a local model 320]" },
    temperature = { type = "number", min = 0, help = "[default: the model's own, and for a local model 0.6]" },
  }),

  items = function(flags)
    local files = pair_selection.files(flags)
    run.check_output("--population", flags.population, files)
    local corpus, thresholds = inputs.corpus(files.corpus), settings.thresholds(flags)
    local tools = settings.tools(flags, thresholds, corpus)
    members, model = population.read(files.input, tools), llm.open(flags.provider)
    local chosen = pair_selection.chosen(files.pairs, members, corpus, flags)
    if #chosen == 0 then
      run.stop(
        files.pairs .. " has no new pair that shares evidence and reaches --least-score and --least-entanglement"
      )
    end
    settings.warn_of_another_model(tools, thresholds)
    -- Fetches the model now, so that a wrong name is reported before any generation is paid for.
    tools.nli:max_tokens()
    local is_known = {}
    for _, member in ipairs(members) do
      is_known[text.fold(member.text)] = true
    end
    bench = {
      is_known = is_known,
      tools = tools,
      rules = antagonist.rules("calibrated"),
      thresholds = thresholds.rules,
      nearest = population.nearest_among(population.trusted(members), tools.embedder),
    }
    run.record({ pairs = files.pairs, input = files.input, corpus = files.corpus })
    return chosen
  end,

  row = function(task, flags)
    local rounds, is_local = {}, model.provider == "local"
    repeat
      local reply = model:chat({
        system = prompt.system,
        messages = prompt.messages(task, rounds[#rounds]),
        max_tokens = flags.max_tokens or is_local and 320 or 4096,
        temperature = flags.temperature or is_local and LOCAL_TEMPERATURE or nil,
        sample = #rounds + 1,
      })
      table.insert(rounds, judge.attempt(reply.text, reply.cut_off == true, task, bench))
    until #rounds[#rounds].findings == 0 or #rounds > flags.refinements

    local row = { rounds = rounds, round_count = #rounds, doc_ids = task.ids, written_by = model.spec }
    for key, value in pairs(best_of(rounds)) do
      row[key] = value
    end
    row.accepted, row.shared_evidence, row.pair_score = #row.findings == 0, json.array(task.shared), task.pair.score
    row.lineage, row.generation = pair_selection.lineage(task, trust_of_parent)
    return row
  end,

  identify = function(task)
    return { claim_id = task.id, parents = { task.parents[1].id, task.parents[2].id }, group = task.shared[1].doc_id }
  end,
  group = "group",
  show = report.synthesis,

  finish = function(rows, flags)
    local files = {}
    for key, name in pairs({ population = "population.jsonl", archive = "archive.jsonl", report = "report.txt" }) do
      files[key] = fs.join(run.dir(), name)
    end
    local grown, archived = sorted_out(rows)
    jsonl.write(files.population, grown)
    jsonl.write(files.archive, archived)
    fs.write(files.report, report.whole(rows))
    local copy = failures.may_publish(rows, flags.population) and flags.population
    if copy then
      jsonl.write(copy, grown)
    end
    files.joined = #grown - #members
    run.record(files)
    run.log(("%d of %d joined the population, which is in %s"):format(files.joined, #rows, copy or files.population))
    run.log("the report is " .. files.report)
    return nil
  end,

  lead = { "acceptance_rate" },
  metrics = {
    acceptance_rate = metrics.mean(function(row)
      return row.accepted == true
    end),
    first_round_acceptance_rate = metrics.mean(function(row)
      return row.accepted == true and row.round_count == 1
    end),
    mean_rounds = metrics.mean("round_count", { better = "lower" }),
    mean_trust = metrics.mean("trust.score"),
  },
}
