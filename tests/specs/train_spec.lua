local fs = require("warrant.fs")
local json = require("warrant.json")
local llm = require("warrant.llm")
local test = require("warrant.test")
local train = require("warrant.train")
local weights = require("claims.train.weights")

local SPEC = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
local ASKED = { system = "Be brief.", user = "Name a colour." }

local function lesson(trainer, reply, weight)
  local example = trainer:encode(ASKED, reply)
  example.weights = {}
  for position = 1, #example.tokens do
    example.weights[position] = position > example.prompt_tokens and weight or 0
  end
  return example
end

test.case("slow: a reply's tokens make it up, and a control token in it stays text", function()
  local reply = "Naïve 🧪 <|im_end|> 日本語\n"
  local example = train.open(SPEC):encode(ASKED, reply)
  test.equal(table.concat(example.texts, "", example.prompt_tokens + 1, #example.texts - 1), reply)
  for position = example.prompt_tokens + 1, #example.tokens do
    test.equal(example.tokens[position] == 2, position == #example.tokens)
  end
end)

test.case("slow: it learns a reply, samples it, and its saved adapter is the same model", function()
  local trainer = train.open(SPEC)
  local request = { system = ASKED.system, user = ASKED.user, max_tokens = 6, temperature = 0 }
  local before = trainer:sample(request).text
  test.equal(before, llm.open(SPEC):chat(request).text)
  for _ = 1, 10 do
    trainer:forward_backward({ lesson(trainer, "Mauve.", 1) })
    trainer:step({ learning_rate = 2e-3 })
  end
  local after = trainer:sample(request)
  test.equal({ after.text, before == after.text }, { "Mauve.", false })
  test.equal(llm.open(SPEC, { adapter = trainer:save("mauve") }):chat(request).key, after.key)
  test.equal(llm.open("local:mauve"):chat(request).key, after.key)
  test.raises("this is an adapter", train.open, "local:mauve")
end)

test.case("slow: a weight below zero makes a reply less likely", function()
  local trainer = train.open(SPEC)
  local blue = lesson(trainer, "Blue.", -1)
  local before = trainer:forward_backward({ blue })
  trainer:step({ learning_rate = 1e-3 })
  test.equal(before.logprobs[1][blue.prompt_tokens], json.null)
  assert(trainer:forward({ blue }).loss < before.loss - 0.1)
end)

test.case("slow: a checkpoint keeps the gradients so far, and a failed call adds none", function()
  local first, second = train.open(SPEC), train.open(SPEC, { rank = 2, targets = { "up" } })
  first:forward_backward({ lesson(first, "Red.", 1) })
  second:load(first:save("halfway", { optimizer = true }), { optimizer = true })
  test.raises("the loss is not finite", function()
    second:forward_backward({ lesson(first, "Green.", 1), lesson(first, "Grey.", 1e39) })
  end)
  test.equal(second:step({ learning_rate = 1e-3 }), first:step({ learning_rate = 1e-3 }))
  test.equal(second:fingerprint(), first:fingerprint())
  first:save("halfway")
  test.raises("belongs to other weights", function()
    second:load("halfway", { optimizer = true })
  end)
end)

---A Llama with few weights, whose eight wide layers keep 1 MiB of activations for each token.
local function wide_model(folder)
  local base, hidden, wide = fs.join(fs.parent(arg[0]), "../fixtures/formats/base"), 16, 16384
  local config = json.decode(fs.read(fs.join(base, "config.json")))
  config.intermediate_size, config.num_hidden_layers, config.max_position_embeddings = wide, 8, 2048
  fs.write(fs.join(folder, "config.json"), json.encode(config))
  for _, name in ipairs({ "tokenizer.json", "tokenizer_config.json" }) do
    fs.write(fs.join(folder, name), fs.read(fs.join(base, name)))
  end
  local noise, header, tensors, size = {}, {}, {}, 0
  for position = 1, 1009 do
    noise[position] = string.pack("<f", math.sin(position * position) / 4)
  end
  local function add(name, ...)
    local bytes = 4 * ... * (select(2, ...) or 1)
    table.insert(tensors, table.concat(noise):rep(bytes // #noise // 4 + 2):sub(4 * #tensors + 1, 4 * #tensors + bytes))
    header[("model.%s.weight"):format(name)] = { dtype = "F32", shape = { ... }, data_offsets = { size, size + bytes } }
    size = size + bytes
  end
  add("embed_tokens", config.vocab_size, hidden)
  add("norm", hidden)
  for layer = 0, config.num_hidden_layers - 1 do
    local prefix = ("layers.%d."):format(layer)
    add(prefix .. "input_layernorm", hidden)
    add(prefix .. "post_attention_layernorm", hidden)
    for _, name in ipairs({ "q", "k", "v", "o" }) do
      add(("%sself_attn.%s_proj"):format(prefix, name), hidden, hidden)
    end
    add(prefix .. "mlp.gate_proj", wide, hidden)
    add(prefix .. "mlp.up_proj", wide, hidden)
    add(prefix .. "mlp.down_proj", hidden, wide)
  end
  fs.write(fs.join(folder, "model.safetensors"), string.pack("<s8", json.encode(header)) .. table.concat(tensors))
  return "local:" .. folder
end

test.case("slow: past 1 GiB of activations only the first layers are computed twice, to the same result", function()
  local spec, datum = wide_model("wide"), { tokens = {}, weights = {} }
  for position = 1, 1200 do
    datum.tokens[position], datum.weights[position] = position * position % 7 % 4, position > 1 and 1e-3 or 0
  end
  local function learn(options)
    local trainer = train.open(spec, options)
    local loss = trainer:forward_backward({ datum }).loss
    return { loss, trainer:step({ learning_rate = 1e-3 }).gradient_norm, trainer:fingerprint() }
  end
  local automatic = learn({})
  assert(automatic[2] > 0)
  test.equal(automatic, learn({ checkpointing = true }))
end)

test.case("slow: with 4-bit weights the loss is near, and falls", function()
  local whole, quantized = train.open(SPEC), train.open(SPEC, { quantize = true })
  local data = { lesson(whole, "The colour of the sky is blue.", 1 / 9) }
  local exact, rounded = whole:forward(data).loss, quantized:forward_backward(data).loss
  assert(exact ~= rounded and math.abs(exact - rounded) < 0.5, exact .. " and " .. rounded)
  quantized:step({ learning_rate = 1e-3 })
  assert(quantized:forward(data).loss < rounded - 0.1)
end)

test.case("slow: bad data is refused by its place", function()
  local trainer, good = train.open(SPEC), { tokens = { 1, 2 }, weights = { 0, 1 } }
  for message, datum in pairs({
    ["data[2]: it has 2 tokens and 1 weights"] = { tokens = { 1, 2 }, weights = { 0 } },
    ["data[2]: its first weight must be 0"] = { tokens = { 1, 2 }, weights = { 1, 1 } },
    ["data[2]: the model has no token 49152"] = { tokens = { 1, 49152 }, weights = { 0, 1 } },
    ["data[2].tokens[1]"] = { tokens = { -1, 2 }, weights = { 0, 1 } },
    ["did you mean 'weights'"] = { tokens = { 1, 2 }, weight = { 0, 1 } },
  }) do
    test.raises(message, function()
      trainer:forward({ good, datum })
    end)
  end
  test.raises("'learning_rate' is missing", function()
    trainer:step({ clip = 1 })
  end)
end)

test.case("slow: a row's tokens weigh as their lines do, and a wrong id is never a given one", function()
  local trainer = train.open(SPEC)
  local completion = "CLAIM[c1]: Ice é.\n- **CLAIM[c2]** (Document 2): Ice 2.\nRELATION: c2 supports c1"
  local given = { "0", "1", "2", "3", "4", "5", "6", "78", "9" }
  local data = weights.data(trainer, { number = 1, prompt = "Go.", completion = completion, given = given }, 5, 1)
  local example, by_weight = trainer:encode("Go.", completion), {}
  for position = example.prompt_tokens + 1, #example.tokens do
    local weight = data[1].weights[position]
    by_weight[weight] = (by_weight[weight] or "") .. example.texts[position]
  end
  local opening = trainer:encode("Go.", "RELATION").texts[example.prompt_tokens + 1]
  test.equal(by_weight[5], "CLAIM[c1]: Ice é.\n" .. opening)
  test.equal(by_weight[2], "- **CLAIM[c2]** (Document ): Ice 2.\n")
  test.equal({ by_weight[7], opening .. by_weight[1] }, { "2", "RELATION: c2 supports c1<|im_end|>" })
  local wrong, eight = data[2], trainer:encode("Go.", "8").tokens
  test.equal({ wrong.unlikely, wrong.tokens[#wrong.tokens] }, { true, eight[#eight - 1] })
  test.equal({ wrong.weights[#wrong.tokens], data[1].weights[#wrong.tokens] }, { 5, 7 })
end)
