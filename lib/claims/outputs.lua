---Keeps a command from writing over what it reads.

local fs = require("warrant.fs")
local run = require("warrant.run")

local outputs = {}

---Stops the run if `path` is a folder or one of the files that it reads.
---@param flag string As it is typed.
---@param path? string
---@param read table<any, string?> Paths, with gaps for those that were not given.
function outputs.guard(flag, path, read)
  if not path then
    return
  elseif fs.is_dir(path) then
    run.stop(("%s needs a file, and %s is a folder"):format(flag, path))
  end
  for _, input in pairs(read) do
    if fs.is_same(path, input) then
      run.stop(("%s would overwrite %s, which this run reads; name another file"):format(flag, input))
    end
  end
end

return outputs
