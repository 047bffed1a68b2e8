local candidates = require("claims.synthesis.pairs.candidates")
local failures = require("claims.eval.failures")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local metrics = require("warrant.metrics")
local models = require("warrant.models")
local opposition = require("claims.synthesis.pairs.opposition")
local population = require("claims.sno.population")
local records = require("warrant.records")
local report = require("claims.synthesis.pairs.report")
local run = require("warrant.run")
local stored_runs = require("claims.eval.stored_runs")
local task = require("warrant.task")
local trust = require("claims.sno.trust")

local WORTH_READING = 0.2

---@type claims.Member[], warrant.Vector[], claims.Trust[], number[], table<string, claims.Claim>?
local members, vectors, trusts, backings, labelled

---Novelty is measured anew in this population, so that no label of the evaluation's has a part in it.
---@param corpus? claims.Corpus
---@param nli warrant.Nli
---@param embedder warrant.Embedder
---@return claims.Trust[]
local function trust_of_each(corpus, nli, embedder)
  local trusted, unchecked = {}, 0
  local judged = task.map(members, function(member)
    local documents, stored = population.documents_of(member, corpus), population.trust_of(member)
    unchecked = unchecked + ((stored or documents) and 0 or 1)
    local own = stored or trust.of({ sno = member.sno, documents = documents, nli = nli, embedder = embedder })
    return own and trust.with(own, "novelty") or run.stop("no critic but novelty has a weight")
  end)
  if unchecked > 0 then
    run.warn(
      ("the quotes of %d SNOs are taken at their word; give a --corpus that has their documents"):format(unchecked)
    )
  end
  for place, member in ipairs(members) do
    trusted[#trusted + 1] = judged[place].passes and member or nil
  end
  local nearest = population.nearest_among(trusted, embedder)
  return task.map(members, function(member, place)
    local subject = { sno = member.sno, nli = nli, embedder = embedder }
    function subject.nearest_trusted(hypothesis)
      return nearest(hypothesis, member.id)
    end
    return trust.with(judged[place], "novelty", trust.critique("novelty", subject))
  end)
end

---@param a claims.Member
---@param b claims.Member
---@param shared claims.Shared[]
---@return boolean? # Nil unless people labelled both on a document that they share.
local function is_opposed_by_people(a, b, shared)
  local first, second, opposed =
    assert(labelled)[tostring(a.row.claim_id)], assert(labelled)[tostring(b.row.claim_id)], nil
  for _, document in ipairs(first and second and first ~= second and shared or {}) do
    local mine, theirs = (first.gold or {})[document.doc_id], (second.gold or {})[document.doc_id]
    if mine and theirs then
      opposed = opposed or mine.label ~= theirs.label
    end
  end
  return opposed
end

---@type warrant.Experiment
return {
  about = "Find the SNOs that oppose each other over the same evidence",
  flags = {
    input = { help = "an evaluation, or rows of {id, completion} [default: the latest evaluation]" },
    output = { help = "a file for the pairs, most opposed first [default: pairs.jsonl in the run's folder]" },
    corpus = { help = "the documents [default: those of the run that made the input, if it is here]" },
    candidates = { default = 3, type = "integer", min = 1, help = "pairs to score for each SNO" },
    shared_only = { default = false, help = "score no pair that shares no document" },
    top = { default = 10, type = "integer", min = 0, help = "pairs to print" },
    labels = { help = "claims with gold evidence, to measure the ranking against" },
    nli = { default = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli", help = "hub name or folder" },
    embedder = { default = "sentence-transformers/all-MiniLM-L6-v2", help = "finds the nearest hypotheses" },
  },

  items = function(flags)
    local input, evaluation = stored_runs.evaluation(flags.input)
    local corpus_path = flags.corpus
      or stored_runs.corpus_of(evaluation or stored_runs.that_wrote(input, "claims-synthesize", "population"))
    run.check_output("--output", flags.output, { input, corpus_path, flags.labels })
    local corpus = corpus_path and inputs.corpus(corpus_path)
    local nli, embedder = models.nli(flags.nli), models.embedder(flags.embedder, { precision = "f32" })
    local usable, left_out = population.read(input, { corpus = corpus, nli = nli, embedder = embedder })
    members = usable
    if #members < 2 then
      run.stop(("%s has %d usable SNOs, and a pair takes two"):format(input, #members))
    end
    labelled = flags.labels and inputs.by_id(inputs.claims(flags.labels))
    nli:max_tokens()
    vectors = task.map(members, function(member)
      return embedder:embed(member.text)
    end)
    trusts = trust_of_each(corpus, nli, embedder)
    backings = task.map(members, function(member)
      return opposition.backing(member, nli)
    end)
    local chosen, passed_over = candidates.choose(members, vectors, flags.candidates, flags.shared_only)
    if passed_over > 0 then
      run.warn(("%d or more pairs that share evidence are not scored; --candidates makes room"):format(passed_over))
    end
    run.record({ input = input, corpus = corpus_path or json.null, snos = #members, left_out = left_out })
    for _, pair in ipairs(chosen) do
      pair.id = ("%s|%s"):format(members[pair.a].id, members[pair.b].id)
    end
    return chosen
  end,

  row = function(pair, flags)
    local a, b = members[pair.a], members[pair.b]
    local shared, entanglement = opposition.shared_evidence(a, b)
    local opposed, ways = opposition.of(a, b, models.nli(flags.nli))
    local cosine, trust_a, trust_b =
      vectors[pair.a]:cosine(vectors[pair.b]) or 0, trusts[pair.a].score, trusts[pair.b].score
    local split = shared[1] and opposition.split(backings[pair.a], backings[pair.b])
    return {
      score = opposition.score(opposed, split, cosine, entanglement),
      split = split or json.null,
      opposition = opposed,
      contradiction = { ways[1].contradiction, ways[2].contradiction },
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
  end,

  identify = function(pair)
    local a, b = members[pair.a], members[pair.b]
    local shared = opposition.shared_evidence(a, b)
    local opposed = labelled and is_opposed_by_people(a, b, shared)
    local group = shared[1] and "document " .. shared[1].doc_id or ("SNO %s"):format(a.id)
    return { a = a.id, b = b.id, group = group, is_labelled = opposed ~= nil, opposed_by_people = opposed }
  end,
  pair_by = function(pair)
    return { members[pair.a].text, members[pair.b].text }
  end,
  group = "group",

  finish = function(rows, flags)
    local ranked, places = {}, {}
    for place, row in ipairs(rows) do
      ranked[#ranked + 1], places[row] = not row.error and row or nil, place
    end
    table.sort(ranked, function(a, b)
      return a.score > b.score or a.score == b.score and places[a] < places[b]
    end)
    local output = failures.may_publish(rows, flags.output) and flags.output or fs.join(run.dir(), "pairs.jsonl")
    records.write(output, ranked)
    run.record({ output = output })
    for rank = 1, math.min(flags.top, #ranked) do
      if ranked[rank].score < WORTH_READING then
        print(("No %spair scores %s or more.\n"):format(rank > 1 and "further " or "", WORTH_READING))
        break
      end
      print(report.pair(ranked[rank]))
    end
    return nil
  end,

  lead = { "auc", "cscore_auc", "opposed_rate" },
  metrics = {
    auc = metrics.auc("score", "opposed_by_people", { where = "is_labelled" }),
    opposition_auc = metrics.auc("opposition", "opposed_by_people", { where = "is_labelled" }),
    cscore_auc = metrics.auc("cscore", "opposed_by_people", { where = "is_labelled" }),
    opposed_rate = metrics.mean(function(row)
      return row.opposition >= 0.5 and #row.shared_evidence > 0
    end, { better = "neither" }),
    mean_entanglement = metrics.mean("entanglement", { better = "neither" }),
  },
}
