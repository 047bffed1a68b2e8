-- warrant's side of encoders.py: answers each line of inputs with a line of outputs.
local json, models, task = require("warrant.json"), require("warrant.models"), require("warrant.task")

local role, name = ...
local model = models[role](name)
for line in io.lines() do
  print(json.encode(task.map(json.decode(line).inputs, function(input)
    return role == "nli" and model:score(input[1], input[2]).entailment or model:embed(input[1])[1]
  end)))
end
