-- warrant's side of decoders.py: answers each request with the tokens that it read and wrote, or with its scores.
local json, llm, task = require("warrant.json"), require("warrant.llm"), require("warrant.task")

local model = llm.open("local:" .. ...)
for line in io.lines() do
  local request = json.decode(line)
  print(json.encode(task.map(request.prompts, function(prompt)
    if request.score then
      local scored = model:score({ messages = prompt.messages })
      return { ids = scored.token_ids, logprobs = { table.unpack(scored.logprobs, 2) } }
    end
    local reply = model:chat({ messages = prompt.messages, max_tokens = request.max_tokens, temperature = 0 })
    return { read = reply.usage.input_tokens - (reply.usage.cache_read_tokens or 0), written = reply.raw.token_ids }
  end)))
end
