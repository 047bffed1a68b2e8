---The stages of a turn, in order. A stage of your own goes among the `deciding` ones.

---@class audit.Stage
---@field name string
---@field returns string[] The fields of `v3` that it gives: all of these, with `json.null` if unmeasured, and no other.
---@field run fun(turn: audit.Turn): table<string, any>

---@param names string[] Of modules in `lib/audit/`.
---@return audit.Stage[]
local function modules(names)
  local stages = {}
  for position, name in ipairs(names) do
    stages[position] = require("audit." .. name)
  end
  return stages
end

return {
  ---A turn that is stopped skips the rest of these.
  deciding = modules({ "route", "perspectives", "metrics", "ethics", "guardian", "nexus" }),
  ---These run however the turn ends, so they cannot wait for a model. `audit.write` follows them.
  closing = modules({ "echo", "build", "integrity" }),
}
