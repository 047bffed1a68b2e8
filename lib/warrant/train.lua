---@meta warrant.train

---Trains LoRA (low-rank adaptation) adapters: of language models, on this machine or on the hosted Tinker service with
---the same calls, and of local classifiers. Your script supplies the training loop and the learning-rate schedule.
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

---@class warrant.ClassifierTrainerOptions
---@field rank? integer Default 8.
---@field alpha? number Default 16.
---@field targets? string[] The linear layers to adapt, from q, k, v, o, up and down. Defaults to the last four.
---@field layers? integer Adapt only this many of the top layers. Up to 2 GiB of the states below them are kept, so that
---a later epoch starts there. Defaults to all.
---@field labels? string[] For `train.classifier`, the labels of a new head. For `train.nli`, as for `models.nli`.
---@field seed? integer The seed for the initial weights. Defaults to the run's seed.
---@field precision? "f32"|"int8" Of the frozen weights. The adapter and the head are always in f32.
---@field prefer_int8? boolean As for `models.nli`.
---@field device? string

---Starts a new adapter on an encoder that classifies a text or a pair, and trains its head with it. The encoder may be
---a BERT, RoBERTa, DeBERTa-v3 or DistilBERT. Open the saved folder with `models.classifier`, or with PEFT.
---
---```lua
---local options = { labels = { "bird", "fish" }, layers = 2 }
---local trainer = require("warrant.train").classifier("sentence-transformers/all-MiniLM-L6-v2", options)
---for _ = 1, 20 do
---  trainer:forward_backward({ { text = "a wren", label = "bird" }, { text = "a trout", label = "fish" } })
---  trainer:step({ learning_rate = 1e-3 })
---end
---print(require("warrant.models").classifier(trainer:save("animals")):classify("a sparrow").label)
---```
---@param name string A hub name or a folder.
---@param options? warrant.ClassifierTrainerOptions
---@return warrant.ClassifierTrainer
function train.classifier(name, options) end

---The same for a model that `models.nli` opens. Its labels are entailment, neutral and contradiction, whatever its
---files call them. To a two-label checker the last two are one.
---@param name string
---@param options? warrant.ClassifierTrainerOptions
---@return warrant.ClassifierTrainer
function train.nli(name, options) end

---One example for a classifier. Its loss is −weight · log p of its label. What does not fit the model is cut.
---@class warrant.Labelled
---@field text string For an NLI model, the premise.
---@field pair? string For an NLI model, the hypothesis.
---@field label string|string[] With a list, any of them is right, and p is their sum.
---@field weight? number Default 1.

---Its `step`, `save`, `load` and `fingerprint` are those of a local `warrant.Trainer`.
---@class warrant.ClassifierTrainer
---@field name string The name of the base model.
---@field step fun(self: self, step: warrant.Step): { gradient_norm: number }
---@field save fun(self: self, place: string, options?: { optimizer?: boolean }): string
---@field load fun(self: self, path: string, options?: { optimizer?: boolean })
---@field fingerprint fun(self: self): string
local ClassifierTrainer = {}

---Computes the summed loss of the data and each example's probabilities, and adds the gradient to those accumulated
---since the last step. There is no dropout.
---@param data warrant.Labelled[]
---@return { loss: number, scores: table<string, number>[] }
function ClassifierTrainer:forward_backward(data) end

---The same, with no gradient.
---@param data warrant.Labelled[]
---@return { loss: number, scores: table<string, number>[] }
function ClassifierTrainer:forward(data) end

return train
