local answer_report = require("claims.check.answer_report")
local answer_scores = require("claims.check.answer_scores")
local answers = require("claims.datasets.answers")
local encoders = require("claims.check.encoders")
local grounding = require("warrant.grounding")
local json = require("warrant.json")
local text = require("warrant.text")

---@type warrant.GroundingOptions
local options

---@type warrant.Experiment
return {
  about = "Find the sentences of a retrieval system's answers that their contexts do not support",
  flags = encoders.with_judge_flags({
    data = {
      default = "data/claims/answers.jsonl",
      help = "Rows of {question, contexts, answer}, or those of Ragas or DeepEval",
    },
  }),

  items = function(flags)
    local all = answers.read(flags.data)
    options = encoders.grounding_options(flags)
    return all
  end,

  row = function(answer)
    if not answer.answer:find("%S") then
      error(answer.place .. ": the row has no answer", 0)
    end
    local own = {
      question = answer.question,
      judge = options.judge,
      embedder = options.embedder,
      thresholds = options.thresholds,
    }
    local row =
      { contexts = json.array(answer.contexts), sentences = json.array(), unsupported = json.array(), checked = 0 }
    for _, found in ipairs(grounding.check(answer.answer, answer.contexts, own)) do
      local sentence =
        { start = found.start, ["end"] = found["end"], status = found.status, probability = found.probability }
      if answer.gold then
        sentence.gold = answers.label_of(found, answer.gold) == "supported"
      end
      table.insert(row.sentences, sentence)
      row.checked = row.checked + (found.probability and 1 or 0)
      if found.probability and found.status ~= "supported" then
        table.insert(row.unsupported, {
          start = found.start,
          ["end"] = found["end"],
          text = found.text,
          status = found.status,
          probability = found.probability,
          quote = found.quote or json.null,
        })
      end
    end
    row.supported = #row.unsupported == 0
    row.faithfulness = row.checked > 0 and (row.checked - #row.unsupported) / row.checked or json.null
    return row
  end,

  identify = function(answer)
    local group = answer.source_id or text.digest(json.encode(answer.contexts)):sub(1, 16)
    return { question = answer.question, answer = answer.answer, source_id = group, gold = answer_scores.gold(answer) }
  end,
  pair_by = function(answer)
    return { answer.question or "", answer.answer }
  end,
  group = "source_id",
  show = answer_report,
  columns = { "id", "question", "answer", "contexts", "supported", "faithfulness", "checked", "unsupported", "error" },
  lead = { "supported_rate", "mean_faithfulness" },
  metrics = answer_scores.metrics(),
}
