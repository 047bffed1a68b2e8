-- Writes a small model of each family with seeded weights, so that checking a device needs no download.

local fs = require("warrant.fs")
local json = require("warrant.json")

local checkpoints = {}

local WORDS, HIDDEN, INNER, LAYERS, HEADS, HEAD, POSITIONS = 512, 256, 512, 3, 4, 64, 512
local SQUARE = { HIDDEN, HIDDEN }
---Weights are cut from one list of this many numbers. It is prime, so that no two rows are alike.
local POOL = 65521

---@alias Shapes table<string, integer[]>

---@param centre number
---@param spread number
---@return string
local function pool(centre, spread)
  local numbers = {}
  for position = 1, POOL do
    numbers[position] = string.pack("<f", centre + spread * (2 * math.random() - 1))
  end
  return table.concat(numbers):rep(4)
end

---@param shapes Shapes
---@param pools { weights: string, gains: string }
---@return string
local function safetensors(shapes, pools)
  local names, header, data, length = {}, {}, {}, 0
  for name in pairs(shapes) do
    table.insert(names, name)
  end
  table.sort(names)
  for position, name in ipairs(names) do
    local shape = shapes[name]
    local bytes, first = 4 * shape[1] * (shape[2] or 1), 4 * math.random(0, 999)
    local numbers = #shape == 1 and name:find("weight$") and pools.gains or pools.weights
    data[position] = numbers:rep(bytes // #numbers + 2):sub(first + 1, first + bytes)
    header[name], length = { dtype = "F32", shape = shape, data_offsets = { length, length + bytes } }, length + bytes
  end
  return string.pack("<s8", json.encode(header)) .. table.concat(data)
end

---@param shapes Shapes
---@param prefix string
---@param modules Shapes
---@param has_bias? boolean
local function add(shapes, prefix, modules, has_bias)
  for names, shape in pairs(modules) do
    for name in names:gmatch("%S+") do
      shapes[prefix .. name .. ".weight"], shapes[prefix .. name .. ".bias"] = shape, has_bias and { shape[1] } or nil
    end
  end
end

---@param own table
---@return table
local function config(own)
  local all = { vocab_size = WORDS, hidden_size = HIDDEN, intermediate_size = INNER, num_hidden_layers = LAYERS }
  all.num_attention_heads, all.max_position_embeddings, all.rms_norm_eps, all.eos_token_id = HEADS, POSITIONS, 1e-5, 1
  for key, value in pairs(own) do
    all[key] = value
  end
  return all
end

---@param own table The settings of the family.
---@param layers string
---@param layer Shapes
---@param others Shapes
---@return { config: table, shapes: Shapes }
local function encoder(own, layers, layer, others)
  local shapes, has_bias = {}, own.model_type ~= "modernbert"
  add(shapes, "", others, true)
  for index = 0, LAYERS - 1 do
    add(shapes, ("%s.%d."):format(layers, index), layer, has_bias)
  end
  own.type_vocab_size, own.id2label = 0, { ["0"] = "entailment", ["1"] = "neutral", ["2"] = "contradiction" }
  return { config = config(own), shapes = shapes }
end

---@param attention string The names of its four matrices.
---@param norm? string
---@return Shapes
local function bert_layer(attention, norm)
  return {
    [attention] = SQUARE,
    [(norm or "attention.output.LayerNorm") .. " output.LayerNorm"] = { HIDDEN },
    ["intermediate.dense"] = { INNER, HIDDEN },
    ["output.dense"] = { HIDDEN, INNER },
  }
end

---Every family's, since what one does not read does no harm.
local AROUND_LAYERS = {
  ["embeddings.word_embeddings embeddings.tok_embeddings"] = { WORDS, HIDDEN },
  ["embeddings.position_embeddings"] = { POSITIONS, HIDDEN },
  ["embeddings.LayerNorm embeddings.norm encoder.LayerNorm final_norm head.norm"] = { HIDDEN },
  ["encoder.rel_embeddings"] = { 64, HIDDEN },
  ["encoder.relative_attention_bias"] = { 32, HEADS },
  ["bert.pooler.dense pooler.dense classifier.dense pre_classifier head.dense"] = SQUARE,
  ["classifier classifier.out_proj"] = { 3, HIDDEN },
}

---@return table<string, { config: table, shapes: Shapes }>
local function encoders()
  local self_attention = "attention.self.query%s attention.self.key%s attention.self.value%s attention.output.dense"
  local bert, deberta =
    bert_layer(self_attention:format("", "", "")), bert_layer(self_attention:format("_proj", "_proj", "_proj"))
  local mpnet = bert_layer("attention.attn.q attention.attn.k attention.attn.v attention.attn.o", "attention.LayerNorm")
  local distilbert = {
    ["attention.q_lin attention.k_lin attention.v_lin attention.out_lin"] = SQUARE,
    ["sa_layer_norm output_layer_norm"] = { HIDDEN },
    ["ffn.lin1"] = { INNER, HIDDEN },
    ["ffn.lin2"] = { HIDDEN, INNER },
  }
  local modern = {
    ["attn_norm mlp_norm"] = { HIDDEN },
    ["attn.Wqkv"] = { 3 * HIDDEN, HIDDEN },
    ["attn.Wo"] = SQUARE,
    ["mlp.Wi"] = { 2 * INNER, HIDDEN },
    ["mlp.Wo"] = { HIDDEN, INNER },
  }
  local relative = { model_type = "deberta-v2", relative_attention = true, share_att_key = true, position_buckets = 32 }
  relative.position_biased_input, relative.pos_att_type, relative.norm_rel_ebd = false, "c2p|p2c", "layer_norm"
  return {
    bert = encoder({ model_type = "bert" }, "encoder.layer", bert, AROUND_LAYERS),
    roberta = encoder({ model_type = "roberta" }, "encoder.layer", bert, AROUND_LAYERS),
    deberta = encoder(relative, "encoder.layer", deberta, AROUND_LAYERS),
    mpnet = encoder({ model_type = "mpnet" }, "encoder.layer", mpnet, AROUND_LAYERS),
    distilbert = encoder({ model_type = "distilbert" }, "transformer.layer", distilbert, AROUND_LAYERS),
    modernbert = encoder({ model_type = "modernbert", local_attention = 32 }, "layers", modern, AROUND_LAYERS),
  }
end

---@param own table The settings of the family.
---@param added? Shapes What its layers have beside Llama's.
---@return { config: table, shapes: Shapes }
local function decoder(own, added)
  local shapes, keys = {}, { HIDDEN // 2, HIDDEN }
  add(shapes, "", { ["model.embed_tokens lm_head"] = { WORDS, HIDDEN }, ["model.norm"] = { HIDDEN } })
  for index = 0, LAYERS - 1 do
    local layer = ("model.layers.%d."):format(index)
    add(
      shapes,
      layer,
      { ["self_attn.q_proj"] = SQUARE, ["self_attn.k_proj self_attn.v_proj"] = keys },
      own.model_type == "qwen2"
    )
    add(shapes, layer, { ["self_attn.o_proj"] = SQUARE, ["input_layernorm post_attention_layernorm"] = { HIDDEN } })
    add(shapes, layer, { ["mlp.gate_proj mlp.up_proj"] = { INNER, HIDDEN }, ["mlp.down_proj"] = { HIDDEN, INNER } })
    add(shapes, layer, added or {})
  end
  own.num_key_value_heads, own.head_dim, own.tie_word_embeddings = HEADS // 2, HEAD, false
  return { config = config(own), shapes = shapes }
end

---@return { config: table, shapes: Shapes }
local function t5()
  local shapes = {}
  add(shapes, "", { ["shared lm_head"] = { WORDS, HIDDEN } })
  for side, attentions in pairs({ encoder = { "SelfAttention" }, decoder = { "SelfAttention", "EncDecAttention" } }) do
    add(
      shapes,
      side,
      { [".final_layer_norm"] = { HIDDEN }, [".block.0.layer.0.SelfAttention.relative_attention_bias"] = { 32, HEADS } }
    )
    for index = 0, LAYERS - 1 do
      for part = 0, #attentions do
        local prefix, attention = ("%s.block.%d.layer.%d."):format(side, index, part), attentions[part + 1]
        local dense = { [".wi"] = { INNER, HIDDEN }, [".wo"] = { HIDDEN, INNER } }
        add(shapes, prefix, { layer_norm = { HIDDEN } })
        add(shapes, prefix .. (attention or "DenseReluDense"), attention and { [".q .k .v .o"] = SQUARE } or dense)
      end
    end
  end
  local own = { model_type = "t5", d_model = HIDDEN, d_kv = HEAD, d_ff = INNER, num_layers = LAYERS, num_heads = HEADS }
  return { config = config(own), shapes = shapes }
end

---@return table<string, { config: table, shapes: Shapes }>
local function language_models()
  local head_norms = { ["self_attn.q_norm self_attn.k_norm"] = { HEAD } }
  local gemma = {
    ["self_attn.q_norm self_attn.k_norm"] = { HEAD },
    ["pre_feedforward_layernorm post_feedforward_layernorm"] = { HIDDEN },
  }
  local phi = { ["self_attn.qkv_proj"] = { 2 * HIDDEN, HIDDEN }, ["mlp.gate_up_proj"] = { 2 * INNER, HIDDEN } }
  return {
    llama = decoder({ model_type = "llama" }),
    mistral = decoder({ model_type = "mistral" }),
    qwen2 = decoder({ model_type = "qwen2" }),
    qwen3 = decoder({ model_type = "qwen3" }, head_norms),
    smollm3 = decoder({ model_type = "smollm3", no_rope_layer_interval = 2 }),
    gemma3 = decoder({ model_type = "gemma3_text", sliding_window = 24, sliding_window_pattern = 2 }, gemma),
    phi3 = decoder({ model_type = "phi3", partial_rotary_factor = 0.5 }, phi),
    t5 = t5(),
  }
end

---A text of this many tokens.
---@param count integer
---@return string
function checkpoints.text(count)
  local words = {}
  for position = 1, count do
    words[position] = "w" .. math.random(2, WORDS - 1)
  end
  return table.concat(words, " ")
end

---Each goes into a folder of its family's name.
---@param parent string
---@return table<string, "encoder"|"language model"> kinds By family.
function checkpoints.write(parent)
  local vocab, kinds, pools = {}, {}, { weights = pool(0, 0.07), gains = pool(1, 0.3) }
  for id = 0, WORDS - 1 do
    vocab["w" .. id] = id
  end
  local tokenizer = {
    added_tokens = json.array(),
    pre_tokenizer = { type = "Whitespace" },
    model = { type = "WordLevel", vocab = vocab, unk_token = "w0" },
    decoder = { type = "ByteLevel", add_prefix_space = false, trim_offsets = false, use_regex = false },
  }
  for kind, families in pairs({ encoder = encoders(), ["language model"] = language_models() }) do
    for family, model in pairs(families) do
      kinds[family] = kind
      math.randomseed(#family)
      fs.write(fs.join(parent, family, "config.json"), json.encode(model.config))
      fs.write(fs.join(parent, family, "tokenizer.json"), json.encode(tokenizer))
      local wording = { chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}" }
      fs.write(fs.join(parent, family, "tokenizer_config.json"), json.encode(wording))
      fs.write(fs.join(parent, family, "model.safetensors"), safetensors(model.shapes, pools))
    end
  end
  math.randomseed(0)
  return kinds
end

return checkpoints
