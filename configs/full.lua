-- Trains on SciFact's train split, and scores on 50 claims of its dev split. After `warrant claims setup`:
-- warrant claims run --config configs/full.lua
---@type warrant.Config
return {
  flags = { data = "data/scifact/training_train.jsonl" },
  commands = {
    ["claims train"] = { epochs = 2 },
    ["claims eval"] = { claims = "data/scifact/claims_dev.jsonl", corpus = "data/scifact/corpus.jsonl", limit = 50 },
  },
}
