---@meta warrant.llm

---Language models, hosted or local. Every call passes the cache and the run's budget. Failures that may
---pass are retried. A bad key, an empty quota, a spent budget and a miss under `--offline` end the run.
local llm = {}

---Defaults for `concurrency`, `timeout` and `retries` come from `llm` in `warrant.lua`.
---@class warrant.LlmOptions
---@field concurrency? integer The most requests at once to the endpoint. Default 64. The first to use it decides.
---@field timeout? number Seconds of silence after which a request is tried again. Default 600, in a stream 300.
---@field retries? integer Default 10.
---@field key_variable? string The environment variable whose key this host gets, in place of the usual one.
---@field precision? "f32"|"f16" Of a local model.
---@field device? string Of a local model.
---@field template? string A Jinja chat template to use in place of a local model's own.
---@field adapter? string A LoRA adapter for a local model: a PEFT folder or hub name. Adapters share their base.
---@field quantize? boolean Hold a local model's weights in 4 bits. It saves memory and costs time.

---A model by its spec: `anthropic`, `anthropic:MODEL`, `openai:MODEL`, `openai:MODEL@BASE_URL`,
---`local:HUB_NAME_OR_FOLDER`, `tinker:MODEL` or `tinker:tinker://PATH`. It is cheap, needs no key, and gives the same
---handle for the same arguments.
---@param spec string
---@param options? warrant.LlmOptions
---@return warrant.Llm
function llm.open(spec, options) end

---Opens an episode's transcript, or starts one. It waits while another task or process has it open.
---`Llm:episode` does this for you.
---@param path string
---@return warrant.Transcript
function llm.transcript(path) end

---All that was said in a transcript, in the form that `Llm:score` and `Llm:chat` take.
---@param path string
---@return warrant.Conversation
function llm.conversation(path) end

---@class warrant.Message
---@field role "system"|"user"|"assistant"|"tool"
---@field content? string
---@field tool_calls? warrant.ToolCall[] Of an assistant message.
---@field raw? table Of an assistant message. It goes back to the provider, unless the other fields were changed.
---@field tool_call_id? string Of a tool message: the call that it answers.
---@field is_error? boolean Of a tool message.

---@class warrant.ToolCall
---@field id string
---@field name string
---@field args? table Nil if the arguments are not a JSON object.
---@field arguments? string As the model wrote them.
---@field error? string Why it cannot be run: its tool is unknown, or its arguments are broken or do not fit.

---`run` gives a string, a value to send as JSON, or nil and a complaint.
---@class warrant.Tool
---@field name string
---@field description? string
---@field parameters? table The JSON Schema of its arguments. By default it takes none.
---@field run? fun(args: table, episode: warrant.EpisodeControl): any, string?

---@class warrant.Conversation
---@field system? string
---@field messages? warrant.Message[]
---@field user? string A user message after `messages`.
---@field tools? warrant.Tool[]
---@field thinking? boolean Turns reasoning on or off, where a model has that switch.

---@class warrant.Chat : warrant.Conversation
---@field max_tokens? integer With those of reasoning. Default 4096.
---@field temperature? number 0 is greedy. By default the server's, or that in a local model's files.
---@field top_p? number
---@field top_k? integer
---@field stop? string[] Texts that end the reply.
---@field sample? integer Names the draw: equal requests with one number share a reply. Without it, each is a new draw.
---@field ask_again? boolean Asks again if the cached reply is cut off, refused or does not fit `schema`.
---@field allow_truncation? boolean Gives the reply to a prompt that the server has cut, which otherwise raises.
---@field schema? table A JSON Schema for the reply.
---@field tool_choice? string "auto" (the default), "none", "required" or a tool's name.
---@field parallel_calls? boolean False allows one tool call in a reply.
---@field effort? string How hard a hosted model reasons, such as "low" or "high".
---@field logprobs? integer Asks for each token's log-probability, and for this many likeliest tokens (0 to 20).
---@field cache_prompt? boolean Asks Anthropic to cache the prompt. Episodes do so by default.
---@field extra? table Further fields of a hosted model's request.
---@field stream? boolean Has the server stream. By default it does with `on_text`, or past 21,333 `max_tokens`.
---@field on_text? fun(piece: string, is_first: boolean) Gets the text as it comes. A retry has a first piece again.

---A count that the server did not give is nil.
---@class warrant.Usage
---@field input_tokens? integer With the two counts of cached tokens.
---@field output_tokens? integer With those of reasoning.
---@field cache_read_tokens? integer
---@field cache_write_tokens? integer
---@field reasoning_tokens? integer

---@class warrant.Logprob
---@field token string
---@field logprob number
---@field id? integer
---@field top { token: string, logprob: number, id?: integer }[]

---@class warrant.Reply
---@field text string Without the reasoning.
---@field thinking? string
---@field tool_calls warrant.ToolCall[]
---@field value? any With a `schema`, the checked value. Nil after a cut-off, a refusal or a tool call.
---@field stop_reason string "end_turn", "tool_use", "max_tokens", "refusal", or a rarer one of the provider's.
---@field cut_off boolean It ran out of tokens, so even an empty `text` is no answer.
---@field truncated boolean The server's token count shows that it dropped part of the prompt.
---@field usage warrant.Usage
---@field cost? number In US dollars. Nil if the price or the usage is unknown.
---@field logprobs? warrant.Logprob[]
---@field raw table The provider's own reply. A local model's is in OpenAI's form, with `token_ids`.
---@field key string Its key in the cache.
---@field message warrant.Message Append it to `messages` to go on.

---@class warrant.Llm
---@field spec string With the base URL in force.
---@field provider string
---@field name string
---@field price? warrant.Price
local Llm = {}

---One reply. A string stands for `{ user = request }`. A whole reply that does not fit `schema` raises.
---@param request warrant.Chat|string
---@return warrant.Reply
function Llm:chat(request) end

---@class warrant.Episode : warrant.Chat
---@field max_turns? integer Default 40.
---@field reminder? string Sent when the model stops without a tool having ended the episode.
---@field reminders? integer How often. Default 2.
---@field transcript? string A JSONL file that gets each step. If it exists, the episode goes on from it.
---@field any_endpoint? boolean Goes on from a transcript that was made at another base URL.
---@field meta? table Further fields of its `run_meta` row.
---@field final_kind? string The `kind` of its last row when a tool ends it. It starts with "final", the default.

---@class warrant.EpisodeControl
---@field turn integer
---@field finish fun(result?: table) Ends the episode once this turn's calls have been answered.

---@class warrant.Outcome
---@field ended "finished"|"answered"|"max_turns"|"cut_off"|"refusal" A tool finishes; a reply with no call answers.
---@field result? any What the tool gave to `finish`, or the last reply's `value`.
---@field text string The last reply's.
---@field turns integer
---@field truncated? boolean The server dropped part of some prompt.
---@field usage warrant.Usage Of all turns.
---@field cost? number
---@field messages warrant.Message[]

---Lets the model call tools until one ends the episode or the model stops calling. Bad arguments, unknown
---tools and errors in a tool go back to the model as results. The loop is `lib/warrant/episode.lua`.
---@param episode warrant.Episode
---@return warrant.Outcome
function Llm:episode(episode) end

---The vector of a text, from an `openai` endpoint. Texts that wait together share a request.
---@param text string
---@return warrant.Vector
function Llm:embed(text) end

---@class warrant.Forcing : warrant.Conversation
---@field layers? integer[] 0 is the embeddings, N the Nth layer's output and -1 the last, which has its norm.
---@field save? string A safetensors file for `token_ids`, and `layer.N` as `[tokens, hidden]` in f32, N from 0.

---@class warrant.Forced
---@field token_ids integer[]
---@field tokens string[]
---@field logprobs number[] Of each token given those before it. The first is `json.null`.
---@field turns { first: integer, last: integer, logprob: number }[] Each assistant message, with its end token.
---@field logprob? number The sum over `turns`. Nil if there are none.

---Teacher forcing: what a `local` model makes of a given conversation. With `layers` it is computed each time.
---@param conversation warrant.Forcing
---@return warrant.Forced
function Llm:score(conversation) end

---A transcript that is open for appending. Hold it in a `<close>` variable.
---@class warrant.Transcript
local Transcript = {}

---Writes the `run_meta` row, or raises if the one that is there has another model, base URL, prompt, tools or settings.
---Gives the recorded turns, and counts their usage against the run's budget. If the tools may have changed, a turn
---has only its reply, and the list gets the next one once the same results have been appended.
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

---Appends rows in one write. Those that the file has are passed over. If it has others in their place, a copy of it
---is kept, and it is cut there.
---@param rows { kind: string, payload: table }[]
function Transcript:append(rows) end

return llm
