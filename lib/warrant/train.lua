---@meta warrant.train

---Trains LoRA (low-rank adaptation) adapters, on this machine or on the hosted Tinker service, with the same calls.
---Your script supplies the training loop, the weight of each token and the learning-rate schedule.
local train = {}

---@class warrant.TrainerOptions
---@field rank? integer Default 16, and at most 1,024.
---@field alpha? number Default 32, which is the only value that Tinker supports.
---@field targets? string[] The projections to adapt, from q, k, v, o, gate, up and down. Defaults to the first four.
---@field seed? integer The seed for the initial weights. Defaults to the run's seed.
---@field quantize? boolean Hold a local model's frozen weights in 4 bits.
---@field checkpointing? boolean Save memory by computing each layer twice. By default this is on only above 1 GiB of
---activations.
---@field precision? "f32"|"f16" For a local model.
---@field device? string For a local model.
---@field template? string A Jinja chat template to use in place of a local model's own.

---Starts a new adapter on a base model: `local:HUB_NAME_OR_FOLDER` or `tinker:MODEL`. Nothing is loaded or sent until
---the first call. Local trainers and `llm.open` share one copy of a base model.
---@param spec string
---@param options? warrant.TrainerOptions
---@return warrant.Trainer
function train.open(spec, options) end

---Lists the base models that Tinker currently offers.
---@return string[]
function train.tinker_models() end

---One training sequence. Its loss is the sum of −weight · log p over its tokens. A weight may be negative, as an
---advantage in reinforcement learning can be.
---@class warrant.Datum
---@field tokens integer[]
---@field weights number[] One for each token. The first is 0, since nothing predicts that token.
---@field unlikely? boolean Use the unlikelihood loss, −weight · log(1 − p), which pushes tokens down until they are
---unlikely.

---A tokenized prompt and reply, from `Trainer:encode`.
---@class warrant.Example
---@field tokens integer[] The prompt, then the reply and the end token.
---@field texts string[] The text of each token. The reply's texts join to exactly the reply, so a token that holds only
---part of a character may have an empty one.
---@field prompt_tokens integer
---@field weights? number[] Set this yourself to make the example a `warrant.Datum`.

---The result of a forward pass.
---@class warrant.Pass
---@field loss number The sum over the data. Divide the weights by their total for a mean.
---@field logprobs any[][] For each datum, the log-probability of each token, or `json.null` where the token's weight is
---0.

---The settings of one AdamW step.
---@class warrant.Step
---@field learning_rate number
---@field beta1? number Default 0.9.
---@field beta2? number Default 0.999, and on Tinker 0.95.
---@field eps? number Default 1e-8.
---@field weight_decay? number Default 0.
---@field clip? number Clip the global gradient norm to this. The default, 0, means no clipping.

---@class warrant.Trainer
---@field provider "local"|"tinker"
---@field name string The name of the base model.
local Trainer = {}

---Tokenizes a prompt as `chat` would, followed by a reply to learn. It raises an error if they do not fit the model's
---context.
---@param request warrant.Chat|string
---@param reply? string
---@return warrant.Example
function Trainer:encode(request, reply) end

---Computes the loss of the data, and adds its gradient to those accumulated since the last step. A loss that is not
---finite raises an error. In local training, a datum that differs from the start of another only in its last token
---costs nothing extra.
---@param data warrant.Datum[]
---@return warrant.Pass
function Trainer:forward_backward(data) end

---Computes the loss of the data, with no gradient.
---@param data warrant.Datum[]
---@return warrant.Pass
function Trainer:forward(data) end

---Takes one AdamW step, and clears the gradients. It returns their norm before clipping, which Tinker reports only if
---it clips.
---@param step warrant.Step
---@return { gradient_norm: any }
function Trainer:step(step) end

---Asks the model for a reply, with the adapter as it is now. The call uses the cache and counts against the budget. The
---reply's tokens are in `raw.token_ids`.
---@param request warrant.Chat|string
---@return warrant.Reply
function Trainer:sample(request) end

---Saves the adapter: locally as a PEFT folder, and on Tinker under a name. With `optimizer`, it saves a checkpoint that
---training can resume from. Tinker cannot sample from such a checkpoint.
---@param place string
---@param options? { optimizer?: boolean }
---@return string path The folder, or a `tinker://` path.
function Trainer:save(place, options) end

---Resumes from a PEFT folder or a Tinker checkpoint, and takes over its rank, alpha and targets.
---@param path string
---@param options? { optimizer?: boolean }
function Trainer:load(path, options) end

---Returns a digest of the base model and the adapter as they are now, which lets a script recognise its own
---checkpoints.
---@return string
function Trainer:fingerprint() end

return train
