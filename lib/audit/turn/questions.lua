-- Reads and checks the questions that a user types or gives in a file.

local intake = require("warrant.intake")
local json = require("warrant.json")
local run = require("warrant.run")
local text = require("warrant.text")

local questions = {}

local MOST_CHARACTERS = 20000
local FIELDS = { "query", "question", "queries", "questions", "prompt" }

---@param query string
---@return string? problem
function questions.problem(query)
  if text.trim(query) == "" then
    return "the question is empty"
  elseif text.length(query) > MOST_CHARACTERS then
    return ("the question is longer than the limit of %d characters"):format(MOST_CHARACTERS)
  end
end

---Reads a file in any format of `warrant.records`.
---@param path string
---@return { id?: any, query: string }[]
function questions.read(path)
  local items = {}
  for row, line in intake.rows(path, FIELDS) do
    local given = {}
    for _, name in ipairs(FIELDS) do
      given[#given + 1] = row[name] ~= json.null and row[name] or nil
    end
    local problem = #given > 1 and "several fields could be the question; keep one, named 'query'"
      or type(given[1]) ~= "string" and "expected a question, as a string or in the field 'query'"
      or questions.problem(given[1])
    if problem then
      run.stop(("%s:%d: %s"):format(path, line, problem))
    end
    table.insert(items, { id = row.id ~= "" and row.id ~= json.null and row.id or nil, query = text.trim(given[1]) })
  end
  return #items > 0 and items or run.stop(path .. " has no questions")
end

return questions
