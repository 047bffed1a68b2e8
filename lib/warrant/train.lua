---@meta warrant.train

---LoRA training, on this machine or on Tinker, with the same calls. The loop, the weights of the tokens and the
---schedule are the script's.
local train = {}

---@class warrant.TrainerOptions
---@field rank? integer Default 16, and at most 1,024.
---@field alpha? number Default 32, which is all that Tinker has.
---@field targets? string[] Of q, k, v, o, gate, up and down. Default: the first four.
---@field seed? integer Of the first weights. Default: the run's.
---@field quantize? boolean Hold a local model's frozen weights in 4 bits.
---@field checkpointing? boolean Compute each layer twice, and keep little. By default only past 1 GiB of activations.
---@field precision? "f32"|"f16" Of a local model.
---@field device? string Of a local model.
---@field template? string A Jinja chat template to use in place of a local model's own.

---A new adapter on a base model: `local:HUB_NAME_OR_FOLDER` or `tinker:MODEL`. Nothing is loaded or sent until its
---first call. Local trainers and `llm.open` share one copy of a base.
---@param spec string
---@param options? warrant.TrainerOptions
---@return warrant.Trainer
function train.open(spec, options) end

---The base models that Tinker trains now.
---@return string[]
function train.tinker_models() end

---Its loss is the sum of −weight · log p over its tokens. A weight may be below 0, as an advantage is.
---@class warrant.Datum
---@field tokens integer[]
---@field weights number[] One for each token. The first is 0, since nothing predicts that token.
---@field unlikely? boolean The loss is −weight · log(1 − p), which pushes tokens down until they are unlikely.

---@class warrant.Example
---@field tokens integer[] The prompt, then the reply and the end token.
---@field texts string[] Each token's. Those of the reply make it up exactly, so a part of a character may be empty.
---@field prompt_tokens integer
---@field weights? number[] For the script to set, which makes it a datum.

---@class warrant.Pass
---@field loss number The sum over the data. Divide the weights by their total for a mean.
---@field logprobs any[][] For each datum, one for each token, which is `json.null` where its weight is 0.

---@class warrant.Step
---@field learning_rate number
---@field beta1? number Default 0.9.
---@field beta2? number Default 0.999, and on Tinker 0.95.
---@field eps? number Default 1e-8.
---@field weight_decay? number Default 0.
---@field clip? number The greatest norm of all gradients together. Default 0, which is none.

---@class warrant.Trainer
---@field provider "local"|"tinker"
---@field name string The base model's.
local Trainer = {}

---A prompt as `chat` would give it to the model, and after it a reply to learn. More than the context holds raises.
---@param request warrant.Chat|string
---@param reply? string
---@return warrant.Example
function Trainer:encode(request, reply) end

---Adds the gradient of the data's loss to those since the last step. A loss that is not finite raises. Locally, a
---datum that differs from the start of another only in its last token costs nothing more.
---@param data warrant.Datum[]
---@return warrant.Pass
function Trainer:forward_backward(data) end

---The same with no gradient.
---@param data warrant.Datum[]
---@return warrant.Pass
function Trainer:forward(data) end

---One step of AdamW, which uses up the gradients. Their norm is that before clipping. Tinker tells it only if it clips.
---@param step warrant.Step
---@return { gradient_norm: any }
function Trainer:step(step) end

---A reply of the model as it is now. It passes the cache and the budget, and `raw.token_ids` has its tokens.
---@param request warrant.Chat|string
---@return warrant.Reply
function Trainer:sample(request) end

---Saves the adapter: locally as a PEFT folder, and on Tinker under a name. With `optimizer` it is a checkpoint to go on
---from, which on Tinker cannot be sampled.
---@param place string
---@param options? { optimizer?: boolean }
---@return string path The folder, or a `tinker://` path.
function Trainer:save(place, options) end

---Goes on from a PEFT folder or a checkpoint of Tinker's, with its rank, alpha and targets.
---@param path string
---@param options? { optimizer?: boolean }
function Trainer:load(path, options) end

---A digest of the base and the adapter as they are now, by which a script can know its own checkpoints.
---@return string
function Trainer:fingerprint() end

return train
