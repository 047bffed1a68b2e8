-- Has a model reduce one idea to its archetype: a sentence that names the general move, and no field or method.

local asking = require("ideas.asking")
local blinding = require("ideas.blinding")
local prompts = require("ideas.prompts")
local served_model = require("ideas.study.served_model")
local template = require("warrant.template")
local text = require("warrant.text")

local summarizer = {}

local SCHEMA = { type = "object", required = { "archetype" }, properties = { archetype = { type = "string" } } }
---A small local model gives one word, unless its decoding is held to a sentence.
local LOCAL_SCHEMA = {
  type = "object",
  required = { "archetype" },
  properties = { archetype = { type = "string", pattern = "^[A-Z][a-z]+( [A-Za-z,'-]+){3,30}\\.$" } },
}
local FEWEST_WORDS = 4

---@param model warrant.Llm
---@return string
function summarizer.digest(model)
  return asking.digest(model, { prompts.archetype, SCHEMA, blinding.rules })
end

---@param value { archetype: string }
---@return string? problem
local function too_short(value)
  return #text.words(value.archetype) < FEWEST_WORDS and ("the archetype is no sentence: %q"):format(value.archetype)
    or nil
end

---@param model warrant.Llm
---@param study_idea ideas.StudyIdea
---@param paper? ideas.PaperSummary
---@param max_tokens integer
---@return table row For the file of archetypes.
function summarizer.write(model, study_idea, paper, max_tokens)
  local user = template.fill(prompts.archetype.user, blinding.of(study_idea, paper))
  local schema = model.provider == "local" and LOCAL_SCHEMA or SCHEMA
  local request = { system = prompts.archetype.system, user = user, schema = schema, max_tokens = max_tokens }
  local value, _, served = served_model.ask(model, request, too_short)
  local archetype = text.trim(value.archetype)
  return {
    key = study_idea.id,
    archetype = archetype,
    archetype_digest = asking.fingerprint(archetype),
    model = model.name,
    served_model = served,
    digest = summarizer.digest(model),
    imported = study_idea.is_imported or nil,
    idea_digest = asking.fingerprint(study_idea.idea),
  }
end

return summarizer
