---Steers a model toward a kind of idea, by adding a line to its system prompt. A condition names the labels of
---`ideas.taxonomy` to steer toward: an opportunity pattern, a method paradigm, both or neither. `ideas ideate` asks for
---one idea for each paper and condition. Edit `WORDING` in this file to change what the model is told.

local axes = require("ideas.axes")
local json = require("warrant.json")
local run = require("warrant.run")

local steering = {}

---`%s` is the label's definition. The model is not given the label's name, since it would repeat it in its idea.
local WORDING = {
  pattern = "Look for an opening of this kind, and build the motivation on it: %s",
  paradigm = "Take this approach in the method: %s",
}

---The labels that a model is steered toward. The condition with neither is called blank.
---@class ideas.Condition
---@field pattern? string A key of `opportunity_pattern`.
---@field paradigm? string A key of `method_paradigm`.

---The lines that a condition adds to the system prompt.
---@param condition ideas.Condition
---@return string # Empty for the blank condition.
function steering.text(condition)
  local lines = {}
  for _, axis in ipairs(axes) do
    local key = condition[axis.steered_by]
    lines[#lines + 1] = key and WORDING[axis.steered_by]:format(axis.definitions[key])
  end
  return table.concat(lines, "\n")
end

---A condition's name, `PATTERN__PARADIGM`, such as `evidence_gap__blank`.
---@param condition ideas.Condition
---@return string
function steering.name(condition)
  return ("%s__%s"):format(condition.pattern or "blank", condition.paradigm or "blank")
end

---A condition as it is written to JSON files, with null for an axis that is not steered.
---@param condition? ideas.Condition
---@return table|lightuserdata
function steering.stored(condition)
  return condition and { pattern = condition.pattern or json.null, paradigm = condition.paradigm or json.null }
    or json.null
end

---Reads a stored condition, given as an object or as a name. It accepts labels that the taxonomy no longer has.
---@param stored any
---@return ideas.Condition?
function steering.read(stored)
  if type(stored) == "string" and stored:find("__") then
    stored = { pattern = stored:match("^(.-)__"), paradigm = stored:match("__(.*)") }
  elseif type(stored) ~= "table" then
    return nil
  end
  local condition = {}
  for _, axis in ipairs(axes) do
    local key = stored[axis.steered_by]
    condition[axis.steered_by] = type(key) == "string" and key ~= "blank" and key ~= "" and key or nil
  end
  return condition
end

---The conditions that `ideas ideate` runs by default: the blank one, and one for each label.
---@param with_pairs boolean Adds a condition for each pair of a pattern and a paradigm.
---@return ideas.Condition[]
function steering.fanout(with_pairs)
  local conditions = { {} }
  for _, axis in ipairs(axes) do
    for _, key in ipairs(axis.keys) do
      table.insert(conditions, { [axis.steered_by] = key })
    end
  end
  for _, pattern in ipairs(with_pairs and axes[1].keys or {}) do
    for _, paradigm in ipairs(axes[2].keys) do
      table.insert(conditions, { pattern = pattern, paradigm = paradigm })
    end
  end
  return conditions
end

---The conditions that `--conditions` names. An unknown name stops the command.
---@param names string[]
---@return ideas.Condition[]
function steering.named(names)
  local known, conditions, seen = {}, {}, {}
  for _, condition in ipairs(steering.fanout(true)) do
    known[steering.name(condition)] = condition
  end
  for _, name in ipairs(names) do
    if not known[name:lower()] then
      local form = "unknown condition '%s'; write PATTERN__PARADIGM, where PATTERN is one of blank, %s, "
        .. "and PARADIGM is one of blank, %s"
      run.misuse(form:format(name, table.concat(axes[1].keys, ", "), table.concat(axes[2].keys, ", ")))
    end
    conditions[#conditions + 1], seen[name:lower()] = not seen[name:lower()] and known[name:lower()] or nil, true
  end
  return conditions
end

return steering
