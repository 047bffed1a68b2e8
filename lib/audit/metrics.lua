---Stage 3: measures how much the perspectives' answers differ, and how close the synthesis (the combined answer) is to
---them. Texts are compared by the cosine of their word counts, or of their embeddings if `--embeddings` is given. The
---fields keep the names that they have in Codette, the project that the audit follows:
---
---- `pairwise_tensions`: 1 minus the cosine, for each pair of perspectives.
---- `epsilon_value`: the mean of those tensions.
---- `gamma_coherence`: the perspectives' mean cosine to their centroid.
---- `psi_r`: the mean cosine of the synthesis to the perspectives.
---- `dominant_perspective`: the one nearest to the synthesis.
---- `metric_vectors`: which vectors were used.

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

---Returns the fields above. The numbers are null if fewer than two perspectives answered.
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
