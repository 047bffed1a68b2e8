-- Checks the taxonomy's two axes, and gives the field that each has in conditions and annotations.

local run = require("warrant.run")
local taxonomy = require("ideas.taxonomy")

---@class ideas.Axis
---@field name string In the taxonomy and in annotations.
---@field steered_by "pattern"|"paradigm" Its field in a condition.
---@field confidence string Its field in an annotation.
---@field keys string[]
---@field definitions table<string, string> By key.

---@param name string
---@param steered_by "pattern"|"paradigm"
---@param confidence string
---@return ideas.Axis
local function axis(name, steered_by, confidence)
  local keys, definitions = {}, {}
  for position, label in ipairs(taxonomy[name] or {}) do
    local key = type(label) == "table" and type(label.definition) == "string" and label.key
    if type(key) ~= "string" or not key:find("^[%l%d][%l%d_]*$") or key:find("__") or key:find("_$") then
      run.stop(("ideas.taxonomy: label %d of %s needs a key_like_this and a definition"):format(position, name))
    elseif definitions[key] or key == "blank" then
      run.stop(("ideas.taxonomy: the key %s of %s is reserved or used twice"):format(key, name))
    end
    ---@cast key string
    keys[position], definitions[key] = key, label.definition
  end
  if #keys < 2 then
    run.stop(("ideas.taxonomy: %s must be a list of two labels or more"):format(name))
  end
  return { name = name, steered_by = steered_by, confidence = confidence, keys = keys, definitions = definitions }
end

---@type ideas.Axis[]
return {
  axis("opportunity_pattern", "pattern", "confidence_opportunity"),
  axis("method_paradigm", "paradigm", "confidence_paradigm"),
}
