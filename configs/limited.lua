-- Takes 5 sample claims through each stage, to see that all of them work:
-- warrant claims run --config configs/limited.lua
---@type warrant.Config
return {
  flags = { data = "data/claims/micro/training_train.jsonl" },
  commands = {
    ["claims train"] = { limit = 5, epochs = 1 },
    ["claims eval"] = {
      claims = "data/claims/micro/claims_dev.jsonl",
      corpus = "data/claims/micro/corpus.jsonl",
      limit = 5,
    },
  },
}
