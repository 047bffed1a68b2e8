---Stage 6: finds two signs of an empty answer. An echo is an answer that only repeats the question. A collapse is when
---the perspectives all say the same. Both are found by the cosine of word counts, with no model. A high risk of echo,
---or a collapse, sends the turn's record to the `quarantine/` folder. The phrases that mark a repeated question are in
---`audit.echo.wording`.

local answer_size = require("audit.echo.answering")
local json = require("warrant.json")
local terms = require("audit.terms")
local views = require("audit.views")

---@class audit.stage.echo : audit.Stage
local echo = { name = "echo", returns = { "echo_risk", "perspective_collapse_detected", "echo_similarities" } }

---An output is an echo if its cosine to the question is above this and it adds no answer.
local ECHO = 0.70
---A risk level applies if this `share` of the outputs are echoes, or their mean cosine is above `mean`.
local HIGH, MEDIUM = { share = 0.6, mean = 0.80 }, { share = 0.3, mean = 0.65 }
---The perspectives have collapsed if the mean cosine of their pairs, or that of most pairs, is above this.
local COLLAPSE = 0.80
---An answer is a short fact if it adds at most `alone` words. If it restates the question, which is a cosine above
---`from`, it may add `in_restatement` words.
local FACT = { alone = 2, in_restatement = 6, from = 0.5 }

---One perspective's answer, or the synthesis, compared with the question.
---@class audit.Output
---@field cosine number Its cosine to the question.
---@field echo number That cosine, or 0 if it adds an answer.
---@field is_fact boolean Whether it answers with a short fact.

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

---Whether most perspectives give a short fact. A fact has few wordings, so agreeing on one is not a collapse. A COMPLEX
---question has no such answer.
---@param turn audit.Turn
---@param outputs audit.Output[] The perspectives' outputs.
---@return boolean
local function is_factual(turn, outputs)
  local facts = 0
  for _, output in ipairs(outputs) do
    facts = facts + (output.is_fact and 1 or 0)
  end
  return facts > #outputs / 2 and turn:get("judged_complexity") ~= "COMPLEX"
end

---Returns `echo_risk`, `perspective_collapse_detected`, and each output's cosine to the question as
---`echo_similarities`.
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
