local candidates = require("claims.synthesis.pairs.candidates")
local encoders = require("claims.check.encoders")
local failures = require("claims.eval.failures")
local figures = require("warrant.figures")
local fs = require("warrant.fs")
local grounding = require("warrant.grounding")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local metrics = require("warrant.metrics")
local opposition = require("claims.synthesis.pairs.opposition")
local population = require("claims.sno.population")
local records = require("warrant.records")
local run = require("warrant.run")
local scoring = require("claims.synthesis.pairs.scoring")
local stored_runs = require("claims.eval.stored_runs")

local LEAST_PRINTED_SCORE = 0.2

---@type claims.Member[], claims.PairInputs, table<string, claims.Claim>?
local members, measured, labelled

---@param row table
---@return string
local function pair_text(row)
  local number = figures.number
  local form = "%s  opposition %s, entanglement %s, CScore %s"
  local lines = {
    form:format(number(row.score), number(row.opposition), number(row.entanglement), number(row.cscore)),
    figures.line(("  [%s] (trust %s) "):format(row.a, number(row.trust_a)), row.hypothesis_a),
    figures.line(("  [%s] (trust %s) "):format(row.b, number(row.trust_b)), row.hypothesis_b),
  }
  for _, document in ipairs(row.shared_evidence) do
    lines[#lines + 1] = #document.passages == 0 and figures.line("  both cite document ", document.doc_id) or nil
    for _, passage in ipairs(document.passages) do
      table.insert(lines, figures.line(("  both quote document %s: "):format(document.doc_id), passage))
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

---@type warrant.Experiment
return {
  about = "Find pairs of structured arguments (SNOs) that draw opposite conclusions from the same evidence",
  flags = {
    input = { help = "The rows of an evaluation, or rows of {id, completion} [default: the latest evaluation]" },
    output = { help = "A file for the pairs, most opposed first [default: pairs.jsonl in the run's folder]" },
    corpus = { help = "The documents [default: those of the run that wrote the input, if it is in this workspace]" },
    candidates = { default = 3, type = "integer", min = 1, help = "How many pairs to score for each SNO" },
    shared_only = { default = false, help = "Score only pairs that cite a document in common" },
    top = { default = 10, type = "integer", min = 0, help = "How many pairs to print" },
    labels = { help = "Claims with gold labels, to measure the ranking against" },
    nli = encoders.nli_flag,
    embedder = encoders.embedder_flag("that finds similar hypotheses"),
  },

  items = function(flags)
    local input, evaluation = stored_runs.evaluation(flags.input)
    local corpus_path = flags.corpus
      or stored_runs.corpus_of(evaluation or stored_runs.that_wrote(input, "claims-synthesize", "population"))
    run.check_output("--output", flags.output, { input, corpus_path, flags.labels })
    local tools = encoders.tools(flags, corpus_path and inputs.corpus(corpus_path))
    local usable, left_out = population.read(input, tools)
    members = usable
    if #members < 2 then
      run.stop(("%s has %d usable SNOs, and a pair needs two"):format(input, #members))
    end
    labelled = flags.labels and inputs.by_id(inputs.claims(flags.labels))
    tools.nli:max_tokens()
    measured = scoring.measure_each(members, tools)
    local chosen, skipped = candidates.choose(members, measured.vectors, flags.candidates, flags.shared_only)
    if skipped > 0 then
      run.warn(("%d or more pairs that share evidence are not scored; raise --candidates"):format(skipped))
    end
    run.record({ input = input, corpus = corpus_path or json.null, snos = #members, left_out = left_out })
    for _, pair in ipairs(chosen) do
      pair.id = ("%s|%s"):format(members[pair.a].id, members[pair.b].id)
    end
    return chosen
  end,

  row = function(pair, flags)
    return scoring.row(pair, measured, grounding.judge(flags.nli))
  end,

  identify = function(pair)
    local a, b = members[pair.a], members[pair.b]
    local shared = opposition.shared_evidence(a, b)
    local opposed = labelled and opposition.by_labels(a, b, labelled)
    local group = shared[1] and "document " .. shared[1].doc_id or ("SNO %s"):format(a.id)
    return { a = a.id, b = b.id, group = group, is_labelled = opposed ~= nil, opposed_by_people = opposed }
  end,
  pair_by = function(pair)
    return { members[pair.a].text, members[pair.b].text }
  end,
  group = "group",

  finish = function(rows, flags)
    local ranked = scoring.ranked(rows)
    local output = failures.may_write(rows, flags.output) and flags.output or fs.join(run.dir(), "pairs.jsonl")
    records.write(output, ranked)
    run.record({ output = output })
    for rank = 1, math.min(flags.top, #ranked) do
      if ranked[rank].score < LEAST_PRINTED_SCORE then
        print(("No %spair scores %s or more.\n"):format(rank > 1 and "further " or "", LEAST_PRINTED_SCORE))
        break
      end
      print(pair_text(ranked[rank]))
    end
    return nil
  end,

  lead = { "auc", "cscore_auc", "opposed_rate" },
  metrics = {
    auc = metrics.auc("score", "opposed_by_people", { where = "is_labelled" }),
    opposition_auc = metrics.auc("opposition", "opposed_by_people", { where = "is_labelled" }),
    cscore_auc = metrics.auc("cscore", "opposed_by_people", { where = "is_labelled" }),
    opposed_rate = metrics.mean(function(row)
      if type(row.opposition) ~= "number" then
        return nil
      end
      return row.opposition >= 0.5 and #row.shared_evidence > 0
    end, { better = "neither" }),
    mean_entanglement = metrics.mean("entanglement", { better = "neither" }),
  },
}
