-- What the ideating model is sent under each condition, and the digests that show when saved episodes are out of date.

local asking = require("ideas.asking")
local prompts = require("ideas.prompts")
local steering = require("ideas.steering")
local template = require("warrant.template")
local text = require("warrant.text")
local tools = require("ideas.tools")

local setup = {}

---Raise it when the shipped `ideas.tools`, `ideas.substance` or `ideas.placeholders` answers a model differently.
local TOOLS_REVISION = 1

---Stands for what the tools do, which their declarations do not show.
local BEHAVIOUR = { TOOLS_REVISION, asking.edit_of("ideas.tools"), asking.edit_of("ideas.substance") }
-- Only if there is a copy, so that the digests of saved episodes do not change without one.
BEHAVIOUR[4] = asking.edit_of("ideas.placeholders") or nil

---@class ideas.Setup
---@field model warrant.Llm
---@field settings table Added to each request.
---@field max_turns integer
---@field digests table<string, string> By condition, once they are known.

---@param model warrant.Llm
---@param flags table
---@return ideas.Setup
function setup.new(model, flags)
  -- Small local models write prose unless forced to call a tool, and then make call after call.
  local is_local = model.provider == "local"
  local tool_choice = flags.tool_choice or is_local and "required" or "auto"
  local settings =
    { max_tokens = flags.max_tokens, temperature = flags.temperature or is_local and asking.local_temperature or nil }
  if tool_choice == "required" then
    settings.tool_choice, settings.parallel_calls = tool_choice, false
  end
  return { model = model, settings = settings, max_turns = flags.max_turns, digests = {} }
end

---@param condition ideas.Condition
---@return string
function setup.system(condition)
  return template.fill(prompts.ideate.system, { steering = steering.text(condition) })
end

---@param sources ideas.Source[]
---@return string
function setup.user(sources)
  local lines = {}
  for position, source in ipairs(sources) do
    local year = source.year and (" (%s)"):format(source.year) or ""
    lines[position] = ("- %s: %s%s"):format(source.source_id, source.title:gsub("%s+", " "), year)
  end
  return template.fill(prompts.ideate.user, { sources = table.concat(lines, "\n"), count = tostring(#sources) })
end

---The tools as a model sees them.
---@return table[]
function setup.declared_tools()
  local declared = tools(error)
  for _, tool in ipairs(declared) do
    tool.run = nil
  end
  return declared
end

---`max_turns` is left out: raising it lets unfinished episodes continue, and changes none that have an idea.
---@param study ideas.Setup
---@param condition ideas.Condition
---@return string
function setup.digest(study, condition)
  local name, wording = steering.name(condition), prompts.ideate
  study.digests[name] = study.digests[name]
    or asking.digest(
      study.model,
      { setup.system(condition), wording.user, wording.reminder, setup.declared_tools(), BEHAVIOUR, study.settings }
    )
  return study.digests[name]
end

---@param sources ideas.Source[]
---@return string
function setup.sources_digest(sources)
  local parts = {}
  for position, source in ipairs(sources) do
    parts[position] =
      { source.source_id, source.title, source.year or "", source.abstract, text.digest(source.full_text or "") }
  end
  return asking.fingerprint(parts)
end

return setup
