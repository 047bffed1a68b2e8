local adapters = require("claims.train.adapters")
local run = require("warrant.run")
local text = require("warrant.text")

local SHOWN =
  { "adapter_name", "adapter_path", "base_model", "timestamp", "endpoint", "checkpoint", "task", "run_id", "file" }

---@type warrant.Command
return {
  about = "Show the newest adapter, which `claims eval` uses by default",

  main = function()
    local record = adapters.require_latest()
    local lines = {}
    for _, name in ipairs(SHOWN) do
      lines[#lines + 1] = type(record[name]) == "string" and { name, record[name] } or nil
    end
    local is_gone = not adapters.is_present(record.adapter_path)
    return run.report(text.columns(lines), record, is_gone and record.adapter_path .. " is no longer there" or nil)
  end,
}
