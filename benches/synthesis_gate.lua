-- Gives the checks of `claims synthesize` a right and a wrong synthesis of each study in syntheses.jsonl. The studies
-- are made up, and they and their syntheses are model-written and model-labelled.

local judge = require("claims.synthesis.judge")
local jsonl = require("warrant.jsonl")
local lists = require("claims.lists")
local metrics = require("warrant.metrics")
local settings = require("claims.antagonist.settings")
local validate = require("warrant.validate")

---@param hypothesis string
---@param passages string[]
---@return string
local function written(hypothesis, passages)
  local claims, relations = { "CLAIM[c1]: " .. hypothesis }, {}
  for position, passage in ipairs(passages) do
    table.insert(claims, ("CLAIM[c%d] (Document 1): %s"):format(position + 1, passage))
    table.insert(relations, ("RELATION: c%d supports c1"):format(position + 1))
  end
  return table.concat(claims, "\n") .. "\n" .. table.concat(relations, "\n")
end

---@type warrant.Experiment
return {
  about = "Measure how many right and wrong syntheses pass",
  flags = settings.with_calibrated_flags({
    data = { default = "benches/syntheses.jsonl", help = "The studies" },
    split = { default = "test", choices = { "train", "test" }, help = "Only the train split may guide a change" },
  }),
  items = function(flags)
    return lists.filter(jsonl.read(flags.data), function(study)
      return study.split == flags.split
    end)
  end,
  row = function(study, flags)
    local document = { id = "1", title = study.title, sentences = study.sentences }
    local passages = lists.map(study.quoted, function(index)
      return study.sentences[index + 1]
    end)
    local parents = lists.map({ study.a, study.b }, function(claim)
      return { id = claim, text = claim, sno = validate.sno(written(claim, passages)), cited = { "1" }, row = {} }
    end)
    local corpus, thresholds =
      { path = flags.data, documents = { document }, by_id = { ["1"] = document } }, settings.thresholds(flags)
    local context = judge.context(parents, settings.tools(flags, thresholds, corpus), thresholds.rules)
    local task = {
      id = tostring(study.id),
      parents = parents,
      shared = { { doc_id = "1", passages = passages } },
      documents = corpus.documents,
      ids = { "1" },
      by_id = corpus.by_id,
      pair = {},
    }
    local row = { fault = study.fault }
    for _, kind in ipairs({ "right", "wrong" }) do
      local findings = judge.attempt(written(study[kind], passages), false, task, context).findings
      row[kind] = { hypothesis = study[kind], passes = #findings == 0, findings = findings }
    end
    return row
  end,
  metrics = {
    right_passed = metrics.mean("right.passes"),
    wrong_passed = metrics.mean("wrong.passes", { better = "lower" }),
  },
}
