---The conditions of a study, and what each adds to the system prompt.

local axes = require("ideas.axes")
local json = require("warrant.json")
local run = require("warrant.run")

local steering = {}

---A model repeats the name of its label, so it is given only the definition.
local WORDING = {
  pattern = "Look for an opening of this kind, and build the motivation on it: %s",
  paradigm = "Take this approach in the method: %s",
}

---@class ideas.Condition
---@field pattern? string
---@field paradigm? string

---@param condition ideas.Condition
---@return string Empty for the blank condition.
function steering.text(condition)
  local lines = {}
  for _, axis in ipairs(axes) do
    local key = condition[axis.steered_by]
    lines[#lines + 1] = key and WORDING[axis.steered_by]:format(axis.definitions[key])
  end
  return table.concat(lines, "\n")
end

---@param condition ideas.Condition
---@return string
function steering.name(condition)
  return ("%s__%s"):format(condition.pattern or "blank", condition.paradigm or "blank")
end

---As files hold it.
---@param condition? ideas.Condition
---@return table|lightuserdata
function steering.stored(condition)
  return condition and { pattern = condition.pattern or json.null, paradigm = condition.paradigm or json.null }
    or json.null
end

---Reads a condition from a file, as an object or by its name. Its keys need not be in the taxonomy any more.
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

---The blank condition, each label alone, and with `with_pairs` each pair of labels.
---@param with_pairs boolean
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

---@param names string[]
---@return ideas.Condition[]
function steering.named(names)
  local known, conditions, seen = {}, {}, {}
  for _, condition in ipairs(steering.fanout(true)) do
    known[steering.name(condition)] = condition
  end
  for _, name in ipairs(names) do
    if not known[name:lower()] then
      local form =
        "unknown condition '%s'; one is PATTERN__PARADIGM, where PATTERN is blank, %s, and PARADIGM is blank, %s"
      run.misuse(form:format(name, table.concat(axes[1].keys, ", "), table.concat(axes[2].keys, ", ")))
    end
    conditions[#conditions + 1], seen[name:lower()] = not seen[name:lower()] and known[name:lower()] or nil, true
  end
  return conditions
end

return steering
