-- Takes 5 claims through every stage, to see that all of them work: warrant claims run --config configs/limited.lua
---@type warrant.Config
return {
  commands = {
    ["claims validate"] = { limit = 5 },
    ["claims train"] = { limit = 5, epochs = 1 },
    ["claims eval"] = { limit = 5 },
  },
}
