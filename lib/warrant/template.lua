---Fills in the `{name}` placeholders of a prompt.

local json = require("warrant.json")
local text = require("warrant.text")

local template = {}

---A backslash before these is a line end or tab that was typed in a long string, and no LaTeX command.
local ESCAPES = { n = true, r = true, t = true }
---A shorter name is too like any other to be taken for a typo.
local SHORTEST_TYPO = 4

---Where the arguments of LaTeX commands start, as both do in `\frac{a}{b}`.
---@param form string
---@return table<integer, true>
local function latex_arguments(form)
  local starts = {}
  for command, after in form:gmatch("\\(%a+)%*?()") do
    local at = not ESCAPES[command] and after
    while at do
      starts[at] = true
      at = form:match("^%b{}()", at) or form:match("^%b[]()", at)
    end
  end
  return starts
end

---@param values table
---@return string[]
local function names_of(values)
  local names = {}
  for name in next, values do
    names[#names + 1] = type(name) == "string" and name or nil
  end
  table.sort(names)
  return names
end

---Raises unless braces that name no value are a part of the prompt's own text.
---@param name string What is between them.
---@param may_be_word boolean They are doubled, or follow `^` or `_` as in a formula.
---@param values table
local function check_unknown(name, may_be_word, values)
  -- Python's formats, as in `{score:.2f}`, are not applied.
  local names, bare = names_of(values), text.trim(name:match("^([%w_]+)[:!][%d.,<>%%]*%a?$") or name)
  local meant = text.near_miss(bare, names)
  local is_typo = bare == meant or meant and #bare >= SHORTEST_TYPO and bare:find("^[%w_ .\128-\255-]+$")
  if is_typo or not may_be_word and name:find("^[%a_][%w_]*$") then
    local hint = meant and ("did you mean {%s}?"):format(meant)
      or ("the values are: %s."):format(#names > 0 and table.concat(names, ", ") or "none")
    error(("the template has no value for {%s}; %s To keep the braces, write \\{%s}"):format(name, hint, name), 0)
  end
end

---@param name string
---@param value any
---@return string
local function as_text(name, value)
  local kind = json.type(value)
  if kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
    error(("the template's {%s} must be text, a number or a boolean, not %s"):format(name, kind), 0)
  end
  return tostring(value)
end

---Replaces each `{name}` with its value. A name that has no value is an error, and `\{name}` gives the literal text
---`{name}`. JSON and LaTeX are left alone: `\boxed{answer}` is not filled in, while `\boxed{{answer}}` is. Braces
---inside a value are left alone too.
---@param form string
---@param values table<string, string|number|boolean>
---@return string
function template.substitute(form, values)
  for name, rest, next_brace in form:gmatch("%f[{\\]{([%w_]+)([^{}]*)()") do
    -- `{label: {…}}` describes a reply.
    if form:sub(next_brace, next_brace) ~= "}" and not rest:find("^%s*[:,=]") and values[name] ~= nil then
      error(("the template's {%s is not closed"):format(name), 0)
    end
  end
  local is_argument = latex_arguments(form)
  local filled = form:gsub("(\\?)(){([^{}\n\"'\\]+)}", function(backslash, at, name)
    if backslash ~= "" then
      return "{" .. name .. "}"
    elseif is_argument[at] then
      return nil
    elseif values[name] == nil then
      return check_unknown(name, form:sub(at - 1, at - 1):find("[{_^]") ~= nil, values)
    end
    return as_text(name, values[name])
  end)
  return filled
end

---Like `template.substitute`, and also drops trailing line ends.
---@param form string
---@param values table<string, string|number|boolean>
---@return string
function template.fill(form, values)
  return (template.substitute(form, values):gsub("\n+$", ""))
end

return template
