-- Has a model label one idea, without knowing who wrote it or how it was steered.

local asking = require("ideas.asking")
local axes = require("ideas.axes")
local blinding = require("ideas.blinding")
local prompts = require("ideas.prompts")
local served_model = require("ideas.study.served_model")
local template = require("warrant.template")

local judge = {}

---`surface_stitching` is true if the rating `surface_stitching_score` is at least this.
local STITCHING_THRESHOLD = 2

---@param labels ideas.Label[]
---@return string
local function bullet_list(labels)
  local lines = {}
  for position, label in ipairs(labels) do
    lines[position] = ("- %s: %s"):format(label.key, label.definition)
  end
  return table.concat(lines, "\n")
end

---@return string system, table schema
local function instructions()
  local values = { diagnostics = bullet_list(prompts.diagnostics) }
  local ratings = { type = "object", required = {}, properties = {} }
  local required, properties = { "rationale" }, { rationale = { type = "string" }, diagnostics = ratings }
  for _, axis in ipairs(axes) do
    local labels, label = {}, { type = "string", enum = axis.keys }
    for position, key in ipairs(axis.keys) do
      labels[position] = { key = key, definition = axis.definitions[key] }
    end
    values[axis.name] = bullet_list(labels)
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
  return template.fill(prompts.annotate.system, values),
    { type = "object", required = required, properties = properties }
end

local SYSTEM, SCHEMA = instructions()

---@param model warrant.Llm
---@return string
function judge.digest(model)
  return asking.digest(model, { SYSTEM, prompts.annotate.user, SCHEMA, blinding.rules })
end

---@param model warrant.Llm
---@param study_idea ideas.StudyIdea
---@param summary? ideas.PaperSummary
---@param max_tokens integer
---@return table annotation, string? served_model
function judge.annotate(model, study_idea, summary, max_tokens)
  ---@type table<string, string>
  local values = blinding.of(study_idea, summary)
  values.sources = summary and "- " .. table.concat(summary.source_titles, "\n- ") or "(not given)"
  local user = template.fill(prompts.annotate.user, values)
  local annotation, _, served =
    served_model.ask(model, { system = SYSTEM, user = user, schema = SCHEMA, max_tokens = max_tokens })
  local stitching = annotation.diagnostics.surface_stitching_score
  annotation.diagnostics.surface_stitching = stitching and stitching >= STITCHING_THRESHOLD
  return annotation, served
end

return judge
