-- The interactive form of `audit ask`, in which each line is a turn.

local answer = require("audit.report.answer")
local questions = require("audit.turn.questions")
local run = require("warrant.run")
local runner = require("audit.turn.runner")
local system = require("warrant.system")
local text = require("warrant.text")

local conversation = {}

---Answers each line until the input ends. The finished turns then become the run's items.
---@param current audit.Settings
---@return { query: string, sealed: audit.SealedTurn }[]
function conversation.run(current)
  local earlier, items, limit = {}, {}, run.provenance().limit
  run.log("Ask a question on each line. Ctrl-D or :quit ends the conversation.")
  for line in system.read_line, "> " do
    local query, problem = text.trim(line), questions.problem(line)
    if query == ":quit" then
      break
    elseif problem and query ~= "" then
      run.warn(problem)
    elseif not problem then
      local sealed = runner.run(query, current, earlier)
      earlier[#earlier + 1], items[#items + 1] = sealed, { query = query, sealed = sealed }
      print(sealed.v3.user_response_text)
      answer.log(sealed)
      -- Recorded now, since Ctrl-C at the prompt leaves the run no rows.
      run.record({ response = sealed.v3.user_response_text, cocoon_path = sealed.path })
    end
    if #items == limit then
      break
    end
  end
  return items
end

return conversation
