-- Learns 15 rows, to see within minutes that the loss falls: warrant claims run --config configs/micro.lua
---@type warrant.Config
return {
  commands = {
    ["claims validate"] = { limit = 15 },
    ["claims train"] = { limit = 15, epochs = 3 },
    ["claims eval"] = { limit = 15 },
  },
}
