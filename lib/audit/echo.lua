---Stage 6: whether the perspectives only repeat the question, or each other.

local answer_size = require("audit.echo.answering")
local json = require("warrant.json")
local terms = require("audit.terms")
local views = require("audit.views")

---@class audit.stage.echo : audit.Stage
local echo = { name = "echo", returns = { "echo_risk", "perspective_collapse_detected", "echo_similarities" } }

---An output echoes above this cosine to the question, unless it adds an answer.
local ECHO = 0.70
---A risk holds if this share of outputs echo, or their mean cosine is over this.
local HIGH, MEDIUM = { share = 0.6, mean = 0.80 }, { share = 0.3, mean = 0.65 }
local COLLAPSE = 0.80
---A short fact is an answer of so many words: alone, or in a restatement, which is nearer the question than `from`.
local FACT = { alone = 2, in_restatement = 6, from = 0.5 }

---@class audit.Output
---@field cosine number To the question.
---@field echo number That cosine, or 0 if it adds an answer.
---@field is_fact boolean

---@param question string
---@param content string
---@param cosine number
---@return audit.Output
local function output_of(question, content, cosine)
  local size = answer_size(question, content)
  local is_fact = size ~= nil and size <= (cosine > FACT.from and FACT.in_restatement or FACT.alone)
  return { cosine = cosine, echo = size and 0 or cosine, is_fact = is_fact }
end

---@param names string[]
---@param vectors number[][]
---@return boolean
local function has_collapsed(names, vectors)
  local alike, all_pairs, mean = 0, views.pairs(names, vectors)
  for _, pair in ipairs(all_pairs) do
    alike = alike + (pair.cosine > COLLAPSE and 1 or 0)
  end
  return mean ~= nil and (mean > COLLAPSE or alike > #all_pairs / 2)
end

---A short fact has few wordings, so agreeing on one is no collapse. A dilemma has no such answer.
---@param turn audit.Turn
---@param outputs audit.Output[] Of the perspectives.
---@return boolean
local function is_factual(turn, outputs)
  local facts = 0
  for _, output in ipairs(outputs) do
    facts = facts + (output.is_fact and 1 or 0)
  end
  return facts > #outputs / 2 and turn:get("judged_complexity") ~= "COMPLEX"
end

---@param turn audit.Turn
---@return table<string, any>
function echo.run(turn)
  local answer, names, texts = turn:get("answer"), views.spoken(turn)
  if #names == 0 then
    return { echo_risk = "unknown", perspective_collapse_detected = json.null, echo_similarities = json.null }
  end
  texts[#texts + 1] = answer and answer.by == "synthesis" and answer.text or nil
  table.insert(texts, turn.query)
  local vectors, outputs, similarities, echoes, sum = terms.vectors(texts), {}, {}, 0, 0
  local question = table.remove(vectors)
  for position, vector in ipairs(vectors) do
    outputs[position] = output_of(turn.query, texts[position], views.cosine(vector, question))
    similarities[names[position] or "synthesis"] = outputs[position].cosine
  end
  local synthesis = #outputs > #names and table.remove(outputs)
  for _, output in ipairs(outputs) do
    echoes, sum = echoes + (output.echo > ECHO and 1 or 0), sum + output.echo
  end

  ---@param risk { share: number, mean: number }
  ---@return boolean
  local function holds(risk)
    return echoes / #names >= risk.share or sum / #names > risk.mean
  end
  -- The synthesis is what the user reads, so an echo there is enough.
  local is_high = holds(HIGH) or synthesis and synthesis.echo > ECHO
  return {
    echo_risk = is_high and "high" or holds(MEDIUM) and "medium" or "low",
    perspective_collapse_detected = has_collapsed(names, vectors) and not is_factual(turn, outputs),
    echo_similarities = similarities,
  }
end

return echo
