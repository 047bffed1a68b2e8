---Has a model label one idea, blind to who wrote it and how it was steered.

local asking = require("ideas.asking")
local axes = require("ideas.axes")
local leaks = require("ideas.leaks")
local prompts = require("ideas.prompts")
local steering = require("ideas.steering")

local judge = {}

---From this rating on, `surface_stitching` is true.
local STITCHED = 2

---@param labels ideas.Label[]
---@return string
local function listed(labels)
  local lines = {}
  for position, label in ipairs(labels) do
    lines[position] = ("- %s: %s"):format(label.key, label.definition)
  end
  return table.concat(lines, "\n")
end

---@return string system, table schema
local function instructions()
  local values = { diagnostics = listed(prompts.diagnostics) }
  local ratings = { type = "object", required = {}, properties = {} }
  local required, properties = { "rationale" }, { rationale = { type = "string" }, diagnostics = ratings }
  for _, axis in ipairs(axes) do
    local labels, label = {}, { type = "string", enum = axis.keys }
    for position, key in ipairs(axis.keys) do
      labels[position] = { key = key, definition = axis.definitions[key] }
    end
    values[axis.name] = listed(labels)
    properties[axis.name] =
      { type = "object", required = { "primary", "secondary" }, properties = { primary = label, secondary = label } }
    properties[axis.confidence] = { type = "number", minimum = 0, maximum = 1 }
    table.move({ axis.name, axis.confidence }, 1, 2, #required + 1, required)
  end
  for position, diagnostic in ipairs(prompts.diagnostics) do
    ratings.required[position], ratings.properties[diagnostic.key] =
      diagnostic.key, { type = "integer", enum = { 0, 1, 2, 3 } }
  end
  table.insert(required, "diagnostics")
  return prompts.fill(prompts.annotate.system, values),
    { type = "object", required = required, properties = properties }
end

local SYSTEM, SCHEMA = instructions()

---@param model warrant.Llm
---@return string
function judge.digest(model)
  return asking.digest(model, { SYSTEM, prompts.annotate.user, SCHEMA })
end

---An idea's texts, without the words by which it could tell on its author, its steering or its paper.
---@param collected ideas.Collected
---@param outline? ideas.Outline
---@return { motivation: string, method: string }
function judge.blinded(collected, outline)
  local giveaways = leaks.names({ title = outline and outline.title or "", paper_id = collected.paper_id })
  if collected.condition then
    table.insert(giveaways, steering.name(collected.condition))
    -- A name of one short word, such as "model", would be found in any text.
    giveaways[#giveaways + 1] = collected.source:find("%a.*[%d%p]") and collected.source or nil
  end
  for _, axis in ipairs(axes) do
    for _, key in ipairs(axis.keys) do
      giveaways[#giveaways + 1] = key:find("_") and key or nil
    end
  end
  return {
    motivation = leaks.masked(collected.idea.motivation, giveaways),
    method = leaks.masked(collected.idea.method, giveaways),
  }
end

---@param model warrant.Llm
---@param collected ideas.Collected
---@param outline? ideas.Outline
---@param max_tokens integer
---@return table annotation
function judge.annotate(model, collected, outline, max_tokens)
  ---@type table<string, string>
  local values = judge.blinded(collected, outline)
  values.sources = outline and "- " .. table.concat(outline.source_titles, "\n- ") or "(not given)"
  local user = prompts.fill(prompts.annotate.user, values)
  local annotation = asking.for_value(model, { system = SYSTEM, user = user, schema = SCHEMA, max_tokens = max_tokens })
  local stitching = annotation.diagnostics.surface_stitching_score
  annotation.diagnostics.surface_stitching = stitching and stitching >= STITCHED
  return annotation
end

return judge
