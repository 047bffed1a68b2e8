-- warrant's side of training.py: takes one step on each batch that it is given, and answers with the loss.
local json, train = require("warrant.json"), require("warrant.train")

local name, options = ...
local trainer = train.open("local:" .. name, json.decode(options))
for line in io.lines() do
  local loss = trainer:forward_backward(json.decode(line)).loss
  trainer:step({ learning_rate = 2e-4, clip = 1 })
  print(json.encode(loss))
end
