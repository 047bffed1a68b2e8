-- Sends what a script writes to another place. `divert` gives that place for a path.
local divert, is_idle = ...

---@param module table
---@param name string
---@param position integer Of the path among the arguments.
local function redirect(module, name, position)
  local original = module[name]
  module[name] = function(...)
    local arguments = table.pack(...)
    if type(arguments[position]) == "string" then
      arguments[position] = divert(arguments[position])
    end
    return original(table.unpack(arguments, 1, arguments.n))
  end
end

local WRITERS = {
  io = { output = 1 },
  os = { remove = 1 },
  ["warrant.fs"] = { write = 1, append = 1, mkdir = 1, remove = 1 },
  ["warrant.http"] = { download = 2 },
  ["warrant.jsonl"] = { write = 1, append = 1 },
  ["warrant.llm"] = { transcript = 1 },
  ["warrant.records"] = { write = 1 },
  ["warrant.sealed"] = { open = 1 },
}
for module, functions in pairs(WRITERS) do
  for name, position in pairs(functions) do
    redirect(package.loaded[module], name, position)
  end
end
redirect(os, "rename", 1)
redirect(os, "rename", 2)
redirect(package.loaded["warrant.fs"], "move", 1)
redirect(package.loaded["warrant.fs"], "move", 2)

local open = io.open

---@param path string
---@param mode? string
---@return file*? file, string? problem, integer? code
function io.open(path, mode)
  return open(mode and mode:find("[wa+]") and divert(path) or path, mode)
end

-- What another program or a server does cannot be diverted.
local OUTWARD = {
  io = { "popen" },
  os = { "execute" },
  ["warrant.http"] = { "post", "request" },
  ["warrant.process"] = { "run" },
  ["warrant.run"] = { "command" },
}
for module, names in pairs(is_idle and OUTWARD or {}) do
  for _, name in ipairs(names) do
    package.loaded[module][name] = function()
      error(
        ("%s.%s is not called while a script is only being read; move it into `row` or `finish`"):format(module, name),
        2
      )
    end
  end
end
