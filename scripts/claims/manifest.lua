local adapters = require("claims.train.adapters")
local run = require("warrant.run")
local text = require("warrant.text")

local SHOWN =
  { "adapter_name", "adapter_path", "base_model", "timestamp", "endpoint", "checkpoint", "task", "run_id", "file" }

---@type warrant.Command
return {
  about = "Show the newest adapter, which `eval` takes",

  main = function()
    local note = adapters.require_latest()
    local lines = {}
    for _, name in ipairs(SHOWN) do
      lines[#lines + 1] = type(note[name]) == "string" and { name, note[name] } or nil
    end
    local is_gone = not adapters.is_present(note.adapter_path)
    return run.report(text.columns(lines), note, is_gone and note.adapter_path .. " is no longer there" or nil)
  end,
}
