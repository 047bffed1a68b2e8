---Fills in prompts.

local template = {}

---Puts each value in place of its `{name}`, and drops line ends at the end. Braces in a value stay as they are.
---@param form string
---@param values table<string, string>
---@return string
function template.fill(form, values)
  return (form:gsub("{([%w_]+)}", values):gsub("\n+$", ""))
end

return template
