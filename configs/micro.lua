-- Learns 15 sample rows, to see within minutes that the loss falls, and is scored on 5 other claims:
-- warrant claims run --config configs/micro.lua
---@type warrant.Config
return {
  flags = { data = "data/claims/micro/training_train.jsonl" },
  commands = {
    ["claims train"] = { limit = 15, epochs = 3, batch_size = 2 },
    ["claims eval"] = {
      claims = "data/claims/micro/claims_dev.jsonl",
      corpus = "data/claims/micro/corpus.jsonl",
      limit = 5,
    },
  },
}
