---@meta warrant.llm

---Calls language models, hosted or local. Replies are cached, and every call counts against the run's budget. Temporary
---failures are retried. A bad API key, an exhausted quota or budget, and a cache miss under `--offline` end the run.
---
---```lua
---local model = require("warrant.llm").open("local:HuggingFaceTB/SmolLM2-135M-Instruct")
---print(model:chat({ user = "Name a prime number.", max_tokens = 32 }).text)
---```
local llm = {}

---The options of `llm.open`. `llm` in `warrant.lua` can set defaults for `concurrency`, `timeout`, `deadline` and
---`retries`.
---@class warrant.LlmOptions
---@field concurrency? integer The most requests to have open at once to the endpoint. The first model that uses the
---endpoint sets this. Default 64.
---@field timeout? number Retry a request after this many seconds of silence. Default 600, or 300 when streaming.
---@field deadline? number Fail a call whose reply is not complete this many seconds after it was sent. By default that
---is two hours, or six times `timeout` while the server sends only keep-alives.
---@field retries? integer Default 10.
---@field api? "chat"|"responses" Which of OpenAI's APIs to use. By default, each request gets the one that it needs.
---@field key_variable? string The environment variable that holds the API key for this host, in place of the usual one.
---@field precision? "f32"|"f16"|"int8" For a local model.
---@field device? string For a local model.
---@field template? string A Jinja chat template to use in place of a local model's own.
---@field date? string What a local model's chat template is told of today, as in "2026-12-31". Default "2024-07-26".
---@field adapter? string A LoRA adapter for a local model, as a PEFT folder or hub name. Adapters share one copy of
---their base model.
---@field quantize? boolean Hold a local model's weights in 4 bits, which saves memory and is less exact.

---Opens a model by its spec: `VENDOR:MODEL` or `VENDOR:MODEL@BASE_URL` for a vendor in `warrant.vendors`, `anthropic`,
---`local:HUB_NAME_OR_FOLDER`, `tinker:MODEL` or `tinker:tinker://PATH`. Opening is cheap and needs no API key. The same
---arguments give the same handle.
---@param spec string
---@param options? warrant.LlmOptions
---@return warrant.Llm
function llm.open(spec, options) end

---An image or a PDF, named by its digest. The workspace keeps one copy of its bytes, in `.warrant/files`.
---@class warrant.File
---@field media_type string
---@field sha256 string
---@field bytes integer Its size.
---@field name? string The model does not see it.
---@field width? integer
---@field height? integer
---@field pages? integer

---@alias warrant.Content string|warrant.File|(string|warrant.File)[]

---Reads a PNG, JPEG, GIF, WebP or PDF file of up to 20 MiB, to put into a user message or to return from a tool:
---`user = { "What does this show?", llm.file("figure.png") }`.
---@param source string|{ bytes: string, name?: string } A path, or the file's content.
---@return warrant.File
function llm.file(source) end

---Opens or creates the transcript of an episode, which is a conversation in which the model calls tools. It waits while
---another task or process has the transcript open. `Llm:episode` calls this for you.
---@param path string
---@return warrant.Transcript
function llm.transcript(path) end

---Reads the whole conversation in a transcript, in the form that `Llm:score` and `Llm:chat` take.
---@param path string
---@return warrant.Conversation
function llm.conversation(path) end

---One message of a conversation.
---@class warrant.Message
---@field role "system"|"user"|"assistant"|"tool"
---@field content? warrant.Content A text, or a list of texts and files.
---@field tool_calls? warrant.ToolCall[] In an assistant message, the tools that the model called.
---@field raw? table In an assistant message, the provider's own form of it. That is what is sent back, unless you have
---changed the other fields.
---@field tool_call_id? string In a tool message, the call that it answers.
---@field is_error? boolean In a tool message, whether the call failed.

---A model's request to run a tool.
---@class warrant.ToolCall
---@field id string
---@field name string
---@field args? table The parsed arguments, or nil if they are not a JSON object.
---@field arguments? string The arguments as the model wrote them.
---@field error? string Why the call cannot be run: the tool is unknown, or the arguments are invalid or do not fit its
---schema.

---A function that a model may call. `run` returns a string, a file or a list of both, or any other value to send as
---JSON, or nil and an error message for the model.
---@class warrant.Tool
---@field name string
---@field description? string
---@field parameters? table The JSON Schema of its arguments. By default it takes none.
---@field run? fun(args: table, episode: warrant.EpisodeControl): any, string?

---The messages that a model is given.
---@class warrant.Conversation
---@field system? string The system prompt.
---@field messages? warrant.Message[] The conversation so far.
---@field user? warrant.Content A user message to add after `messages`.
---@field tools? warrant.Tool[] The tools that the model may call.
---@field thinking? boolean Turns reasoning on or off.

---A request for one reply from a language model: a conversation, and the settings for generating the reply. Pass it to
---`Llm:chat`, which returns a `warrant.Reply`. A simple request needs only `user`. A setting that the model does not
---take raises an error before anything is sent.
---
---```lua
---local model = require("warrant.llm").open("local:HuggingFaceTB/SmolLM2-135M-Instruct")
---local reply = model:chat({
---  system = "Answer in one word.",
---  user = "What is the capital of France?",
---  max_tokens = 16,
---  temperature = 0,
---})
---print(reply.text)
---```
---@class warrant.Chat : warrant.Conversation
---@field max_tokens? integer The most tokens to generate, including reasoning tokens. Default 4096.
---@field temperature? number 0 is greedy decoding. The default is the server's, or the one in a local model's files.
---@field top_p? number Sample only from the likeliest tokens whose probabilities add up to this.
---@field top_k? integer Sample only from this many likeliest tokens.
---@field stop? string[] The reply ends at any of these strings.
---@field sample? integer Numbers the sample: equal requests with the same number share one cached reply. Without it,
---each repeat of a request draws a new sample.
---@field optional? string[] The settings to leave out if the model does not take them, such as `{ "temperature" }`.
---@field ask_again? boolean Make a new request if the cached reply was cut off, was refused or does not fit `schema`.
---@field allow_truncation? boolean Accept a reply even if the server dropped part of the prompt, which otherwise raises
---an error.
---@field allow_broken_call? boolean If the server cannot read the model's tool call, return a reply whose `stop_reason`
---is "broken_call". Otherwise it is asked for twice more, and then raises an error. Episodes set this.
---@field schema? table A JSON Schema that the reply must fit. The parsed reply is then in its `value`.
---@field tool_choice? string "auto" (the default), "none", "required" or a tool's name.
---@field parallel_calls? boolean Set to false to allow only one tool call in a reply.
---@field effort? string How hard a hosted model reasons, such as "low" or "high".
---@field logprobs? integer Return each token's log-probability, along with this many likeliest tokens (0 to 20).
---@field cache_prompt? boolean Ask Anthropic to cache the prompt. Episodes do so by default.
---@field extra? table Extra fields to put in the request to a hosted model.
---@field stream? boolean Have the server stream its reply. This is the default with `on_text`, or when `max_tokens` is
---above 21,333.
---@field on_text? fun(piece: string, is_first: boolean) Called with each piece of text as it arrives. If the request is
---retried, the text starts over and `is_first` is true again.

---Token counts. A count that the server did not report is nil.
---@class warrant.Usage
---@field input_tokens? integer Includes the tokens read from and written to the provider's prompt cache.
---@field output_tokens? integer Includes reasoning tokens.
---@field cache_read_tokens? integer
---@field cache_write_tokens? integer
---@field reasoning_tokens? integer

---@class warrant.Logprob
---@field token string
---@field logprob number
---@field id? integer
---@field top { token: string, logprob: number, id?: integer }[]

---What a model answered.
---@class warrant.Reply
---@field text string The answer, without the reasoning.
---@field thinking? string The reasoning.
---@field tool_calls warrant.ToolCall[]
---@field value? any With a `schema`, the parsed and validated reply. It is nil after a cut-off, a refusal or a tool
---call.
---@field stop_reason string "end_turn", "tool_use", "max_tokens", "refusal", "broken_call" or Anthropic's "pause_turn".
---@field cut_off boolean The model ran out of tokens, so `text` is not a whole answer, and may be empty.
---@field truncated boolean The server's token count shows that it dropped part of the prompt.
---@field usage warrant.Usage
---@field cost? number In US dollars, as the server states it or else by the price. Nil if neither is known.
---@field logprobs? warrant.Logprob[]
---@field raw table The provider's own reply. A local model's is in OpenAI's form, with `token_ids`.
---@field key string Its key in the cache.
---@field message warrant.Message The reply as a message. Append it to `messages` to continue the conversation.

---A language model, from `llm.open`.
---@class warrant.Llm
---@field spec string The model's spec, including the base URL in use.
---@field provider string
---@field name string
---@field price? warrant.Price
---@field capabilities warrant.Capabilities
local Llm = {}

---Asks for one reply. A string is short for `{ user = request }`. A complete reply that does not fit `schema` raises an
---error.
---@param request warrant.Chat|string
---@return warrant.Reply
function Llm:chat(request) end

---The settings of an episode, which is a conversation in which the model calls tools over several turns.
---@class warrant.Episode : warrant.Chat
---@field max_turns? integer Default 40.
---@field reminder? string A message to send if the model stops before a tool has ended the episode.
---@field reminders? integer The most times to send the reminder. Default 2.
---@field transcript? string A JSONL file to record each step in. If it exists, the episode resumes from it.
---@field any_endpoint? boolean Resume even from a transcript that was made at another base URL.
---@field meta? table Extra fields for the transcript's `run_meta` row.
---@field final_kind? string The `kind` of the transcript's last row when a tool ends the episode. It must start with
---"final", which is the default.

---The second argument of a tool's `run`.
---@class warrant.EpisodeControl
---@field turn integer
---@field finish fun(result?: table) Ends the episode once this turn's calls have been answered.

---How an episode ended.
---@class warrant.Outcome
---@field ended "finished"|"answered"|"max_turns"|"cut_off"|"refusal" "finished" means that a tool ended it, and
---"answered" that the model replied without calling a tool.
---@field result? any What the tool gave to `finish`, or the last reply's `value`.
---@field text string The text of the last reply.
---@field turns integer
---@field truncated? boolean The server dropped part of some prompt.
---@field usage warrant.Usage The total over all turns.
---@field cost? number
---@field messages warrant.Message[]

---Runs an episode: the model calls tools until one of them ends the episode, or until it stops calling them. Bad
---arguments, unknown tools and errors in a tool are sent back to the model as tool results. The loop is in
---`lib/warrant/episode.lua`.
---@param episode warrant.Episode
---@return warrant.Outcome
function Llm:episode(episode) end

---Embeds a text with a hosted model. Calls that are waiting at the same time are sent in one request. If the server
---cuts the text, the vector has `truncated` set.
---@param text string
---@return warrant.Vector
function Llm:embed(text) end

---A conversation for `Llm:score`, and which hidden states to save.
---@class warrant.Forcing : warrant.Conversation
---@field layers? integer[] The layers whose hidden states you want: 0 is the embeddings, N is the output of layer N,
---and -1 is the last layer, after the final norm.
---@field save? string A safetensors file to write. It gets `token_ids`, and each layer as `layer.N` (N from 0), in f32
---with the shape `[tokens, hidden]`.

---What `Llm:score` returns.
---@class warrant.Forced
---@field token_ids integer[]
---@field tokens string[]
---@field logprobs number[] The log-probability of each token given those before it. The first is `json.null`.
---@field turns { first: integer, last: integer, logprob: number }[] One entry for each assistant message, including its
---end token.
---@field logprob? number The sum over `turns`. Nil if there are none.

---Computes the log-probabilities that a `local` model gives to an existing conversation (teacher forcing). A call with
---`layers` is not cached.
---@param conversation warrant.Forcing
---@return warrant.Forced
function Llm:score(conversation) end

---A transcript that is open for appending. Hold it in a `<close>` variable.
---@class warrant.Transcript
local Transcript = {}

---Starts or resumes the transcript. It writes the `run_meta` row, or raises an error if the existing one has another
---model, base URL, prompt, tools or settings. It returns the recorded turns, and counts their usage against the run's
---budget. If the tools may have changed, a turn holds only its reply, and the next turn is added to the list once you
---have appended the same tool results again.
---@param model warrant.Llm
---@param request warrant.Chat
---@param meta? table
---@param options? { any_endpoint?: boolean }
---@return { reply: warrant.Reply, results: warrant.Message[], reminder?: string, final?: table }[]
function Transcript:begin(model, request, meta, options) end

---Appends the `assistant_message` and `usage` rows of a turn.
---@param turn integer
---@param reply warrant.Reply
function Transcript:append_reply(turn, reply) end

---Appends rows in one write, skipping those that the file already has. If the file has different rows at that point, it
---is backed up and then truncated there.
---@param rows { kind: string, payload: table }[]
function Transcript:append(rows) end

return llm
