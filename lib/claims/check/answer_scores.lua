-- The metrics of `claims answers`. Those that compare with people's labels count a failed row as wrong.

local accuracy = require("claims.check.accuracy")
local answers = require("claims.datasets.answers")
local lists = require("claims.lists")
local metrics = require("warrant.metrics")
local statements = require("claims.statements")

local answer_scores = {}

---What people said of an answer. A row keeps this even if it fails.
---@param answer claims.Answer
---@return table?
function answer_scores.gold(answer)
  if not answer.gold then
    return answer.label and { faulty = answer.label ~= "supported" }
  end
  local sentences = statements.of(answer.answer)
  local faulty = lists.filter(sentences, function(sentence)
    return answers.label_of(sentence, answer.gold) ~= "supported"
  end)
  return { faulty = #answer.gold > 0, unsupported = answer.gold, sentences = #sentences, faulty_sentences = #faulty }
end

---@param row table
---@return boolean
local function has_spans(row)
  return row.gold ~= nil and row.gold.unsupported ~= nil
end

---@param row table
---@return integer?
local function found(row)
  return row.sentences
    and #lists.filter(row.unsupported, function(span)
      return answers.label_of(
        { text = span.text, start = span.start, length = span["end"] - span.start },
        row.gold.unsupported
      ) ~= "supported"
    end)
end

---@param row table
---@return boolean?
local function is_flagged(row)
  if row.sentences then
    return not row.supported
  end
end

---@param rows table[]
---@return number?
local function calibration_error(rows)
  local judged = {}
  for _, row in ipairs(rows) do
    for _, sentence in ipairs(row.sentences) do
      judged[#judged + 1] = sentence.probability and { probability = sentence.probability, gold = sentence.gold }
    end
  end
  return accuracy.calibration_error(judged)
end

---@return table<string, warrant.Metric>
function answer_scores.metrics()
  local labelled = { where = "gold" }
  return {
    supported_rate = metrics.mean("supported"),
    mean_faithfulness = metrics.mean("faithfulness", {
      where = function(row)
        return row.checked ~= 0
      end,
    }),
    answer_precision = metrics.precision(is_flagged, "gold.faulty", labelled),
    answer_recall = metrics.recall(is_flagged, "gold.faulty", labelled),
    answer_f1 = metrics.f1(is_flagged, "gold.faulty", labelled),
    answer_f1_if_all_flagged = metrics.f1(function()
      return true
    end, "gold.faulty", { where = "gold", better = "neither" }),
    sentence_precision = metrics.ratio(found, function(row)
      return row.sentences and #row.unsupported
    end, {
      where = has_spans,
      if_lost = function(row)
        local faulty = row.gold.faulty_sentences
        return { worst = { 0, row.gold.sentences - faulty }, best = { faulty, faulty } }
      end,
    }),
    sentence_recall = metrics.ratio(found, "gold.faulty_sentences", {
      where = has_spans,
      if_lost = function(row)
        local faulty = row.gold.faulty_sentences
        return { worst = { 0, faulty }, best = { faulty, faulty } }
      end,
    }),
    calibration_error = metrics.custom(calibration_error, { where = has_spans, better = "lower" }),
  }
end

return answer_scores
