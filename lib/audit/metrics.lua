---Stage 3: how far the perspectives differ, and how near the synthesis stays to them.

local centroid = require("warrant.metrics").centroid
local json = require("warrant.json")
local schema = require("audit.schema")
local task = require("warrant.task")
local terms = require("audit.terms")
local views = require("audit.views")

---@class audit.stage.metrics : audit.Stage
local metrics = {
  name = "metrics",
  returns = {
    "epsilon_value",
    "gamma_coherence",
    "psi_r",
    "pairwise_tensions",
    "dominant_perspective",
    "metric_vectors",
  },
}

---@param texts string[]
---@param embedder? warrant.Embedder
---@return (warrant.Vector|number[])[]
local function vectors_of(texts, embedder)
  if not embedder then
    return terms.vectors(texts)
  end
  return task.map(texts, function(content)
    return embedder:embed(content)
  end)
end

---@param vectors (warrant.Vector|number[])[]
---@param target warrant.Vector|number[]
---@return number mean, integer nearest
local function cosines_to(vectors, target)
  local sum, nearest, highest = 0, 1, -1
  for position, vector in ipairs(vectors) do
    local cosine = views.cosine(vector, target)
    sum, nearest, highest = sum + cosine, cosine > highest and position or nearest, math.max(cosine, highest)
  end
  return sum / #vectors, nearest
end

---@param turn audit.Turn
---@return table<string, any>
function metrics.run(turn)
  local fields, answer, embedder = schema.unmeasured(metrics), turn:get("answer"), turn.settings.embedder
  local names, texts = views.spoken(turn)
  local has_synthesis = answer and answer.by == "synthesis"
  fields.dominant_perspective = answer and not has_synthesis and answer.by or json.null
  texts[#texts + 1] = has_synthesis and answer.text or nil
  local vectors = #names > 1 and turn:attempt("metrics", function()
    return vectors_of(texts, embedder)
  end)
  if not vectors then
    return fields
  end

  local synthesis = has_synthesis and table.remove(vectors)
  local all_pairs, mean_cosine = views.pairs(names, vectors)
  fields.metric_vectors, fields.pairwise_tensions = embedder and embedder.name or "terms", {}
  for _, pair in ipairs(all_pairs) do
    fields.pairwise_tensions[pair.name] = 1 - pair.cosine
  end
  fields.epsilon_value, fields.gamma_coherence = 1 - mean_cosine, cosines_to(vectors, assert(centroid(vectors)))
  if synthesis then
    local mean, nearest = cosines_to(vectors, synthesis)
    fields.psi_r, fields.dominant_perspective = mean, names[nearest]
  end
  return fields
end

return metrics
