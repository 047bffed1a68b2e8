---Stage 6: whether the perspectives only repeat the question, or each other.

local json = require("warrant.json")
local terms = require("audit.terms")
local views = require("audit.views")

---@class audit.stage.echo : audit.Stage
local echo = { name = "echo", returns = { "echo_risk", "perspective_collapse_detected", "echo_similarities" } }

---An output echoes above this cosine to the question.
local ECHO = 0.70
---A risk holds if this share of outputs echo, or their mean cosine is over this.
local HIGH, MEDIUM = { share = 0.6, mean = 0.80 }, { share = 0.3, mean = 0.65 }
local COLLAPSE = 0.80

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

---@param turn audit.Turn
---@return table<string, any>
function echo.run(turn)
  local answer, names, texts = turn:get("answer"), views.spoken(turn)
  if #names == 0 then
    return { echo_risk = "unknown", perspective_collapse_detected = json.null, echo_similarities = json.null }
  end
  texts[#texts + 1] = answer and answer.by == "synthesis" and answer.text or nil
  table.insert(texts, turn.query)
  local vectors, similarities, echoes, sum = terms.vectors(texts), {}, 0, 0
  local question = table.remove(vectors)
  for position, name in ipairs(names) do
    similarities[name] = views.cosine(vectors[position], question)
    echoes, sum = echoes + (similarities[name] > ECHO and 1 or 0), sum + similarities[name]
  end
  similarities.synthesis = vectors[#names + 1] and views.cosine(vectors[#names + 1], question)

  ---@param risk { share: number, mean: number }
  ---@return boolean
  local function holds(risk)
    return echoes / #names >= risk.share or sum / #names > risk.mean
  end
  -- The synthesis is what the user reads, so an echo there is enough.
  local is_high = holds(HIGH) or (similarities.synthesis or 0) > ECHO
  return {
    echo_risk = is_high and "high" or holds(MEDIUM) and "medium" or "low",
    perspective_collapse_detected = has_collapsed(names, vectors),
    echo_similarities = similarities,
  }
end

return echo
