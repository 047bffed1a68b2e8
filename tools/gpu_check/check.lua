-- Compares every family on a device with the CPU's kernels, which the peers suite compares with transformers.
-- `tools/cuda check` runs it in an empty folder that has checkpoints.lua in its lib/.

local checkpoints = require("checkpoints")
local llm = require("warrant.llm")
local models = require("warrant.models")
local run = require("warrant.run")
local system = require("warrant.system")
local task = require("warrant.task")
local train = require("warrant.train")

local CPU = { device = "cpu", precision = "f32" }
---The largest difference in a probability, a log-probability or a loss. With 4-bit weights the CPU rounds more.
local TOLERANCES = { f32 = 1e-3, f16 = 0.05, quantized = 0.1 }
local NEW_TOKENS = 12

---Each takes a folder, options and texts. It gives numbers to compare, in one list for each text.
---@alias Job fun(folder: string, options: table, texts: string[]): number[][]

---@type Job
local function classify(folder, options, texts)
  return task.map(texts, function(text)
    local scores = models.nli(folder, options):score(text, text:sub(1, 30))
    return { scores.entailment, scores.neutral, scores.contradiction }
  end)
end

---Rounding may tip a near tie, so a token has a number only as long as the reply is the one that the CPU wrote.
---@type Job
local function write(folder, options, texts)
  return task.map(texts, function(text)
    local request = { user = text, max_tokens = NEW_TOKENS, temperature = 0, logprobs = 0 }
    local reply = llm.open("local:" .. folder, options):chat(request)
    local numbers = { ids = reply.raw.token_ids }
    for position, token in ipairs(reply.logprobs) do
      numbers[position] = token.logprob
    end
    return numbers
  end)
end

---@type Job
local function learn(folder, options, texts)
  local trainer = train.open("local:" .. folder, options)
  local data = task.map(texts, function(text)
    local example = trainer:encode({ user = text }, text:sub(1, 60))
    example.weights = {}
    for position = 1, #example.tokens do
      example.weights[position] = position > example.prompt_tokens and 1 / (12 * #texts) or 0
    end
    return example
  end)
  local loss = trainer:forward_backward(data).loss
  return { { loss, math.log(trainer:step({ learning_rate = 1e-3 }).gradient_norm), trainer:forward(data).loss } }
end

---@param ours table[]
---@param expected table[]
---@return number
local function largest_difference(ours, expected)
  local largest = 0
  for index, numbers in ipairs(expected) do
    for position, number in ipairs(numbers) do
      largest = math.max(largest, math.abs(ours[index][position] - number))
      if numbers.ids and numbers.ids[position] ~= ours[index].ids[position] then
        break
      end
    end
  end
  return largest
end

---@param job Job
---@param folder string
---@param options table
---@param texts string[]
---@return number[][] numbers, number seconds After the model has been loaded.
local function timed(job, folder, options, texts)
  job(folder, options, { "w2 w3" })
  local began = system.now()
  return job(folder, options, texts), system.now() - began
end

---@param kinds table<string, string>
---@return { name: string, family: string, job: Job, quantize?: boolean }[]
local function cases(kinds)
  local all = {
    { name = "llama in 4 bits", family = "llama", job = write, quantize = true },
    { name = "llama, training", family = "llama", job = learn },
    { name = "qwen3, training in 4 bits", family = "qwen3", job = learn, quantize = true },
  }
  for family, kind in pairs(kinds) do
    table.insert(all, { name = family, family = family, job = kind == "encoder" and classify or write })
  end
  table.sort(all, function(a, b)
    return a.name < b.name
  end)
  return all
end

return {
  about = "Check that every family of models gives the CPU's results on a device, and time it",
  flags = {
    on = { default = "cuda", help = "The device. On cpu, f16 runs the code that a GPU runs" },
    texts = { default = 16, type = "integer", min = 1, help = "How many texts each model gets at once" },
  },
  main = function(flags)
    local kinds, texts, failed = checkpoints.write("models"), {}, 0
    for position = 1, flags.texts do
      texts[position] = checkpoints.text(20 + position * 37 % 200)
    end
    print("| Model | Precision | Largest difference | Speed ÷ the CPU's | Result |\n|---|---|---|---|---|")
    for _, case in ipairs(cases(kinds)) do
      local folder = "models/" .. case.family
      local usual = { device = CPU.device, precision = CPU.precision, quantize = case.quantize }
      local expected, usual_seconds = timed(case.job, folder, usual, texts)
      for _, precision in ipairs(flags.on == "cpu" and { "f16" } or { "f32", "f16" }) do
        local options = { device = flags.on, precision = precision, quantize = case.quantize }
        local has_run, numbers, seconds = pcall(timed, case.job, folder, options, texts)
        local difference = has_run and largest_difference(numbers, expected)
        local agrees = difference and difference <= TOLERANCES[case.quantize and "quantized" or precision]
        local figures = has_run and ("%.1e | %.2f"):format(difference, usual_seconds / seconds) or " | "
        local outcome = agrees and "agrees" or has_run and "DIFFERS" or "FAILS: " .. tostring(numbers):match("[^\n]*")
        print(("| %s | %s | %s | %s |"):format(case.name, precision, figures, outcome))
        failed = failed + (agrees and 0 or 1)
      end
    end
    if failed > 0 then
      run.stop(("%d checks did not pass"):format(failed))
    end
  end,
}
