local answer = require("audit.report.answer")
local metrics = require("warrant.metrics")
local questions = require("audit.turn.questions")
local run = require("warrant.run")
local runner = require("audit.turn.runner")
local settings = require("audit.turn.settings")
local store = require("audit.store")
local system = require("warrant.system")
local text = require("warrant.text")

---@type audit.Settings
local current

---Answers each line until the input ends. The finished turns then become the run's items.
---@return { query: string, sealed: audit.SealedTurn }[]
local function converse()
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

---@type warrant.Experiment
return {
  about = "Answer a question from several perspectives, check the answer, and keep a sealed record (a cocoon)",
  flags = {
    query = { position = 1, help = "The question; without it or --queries, the command starts a conversation" },
    queries = { help = "A file of questions: text with one on each line, or JSONL, JSON or CSV with a 'query' field" },
    provider = { default = "local:HuggingFaceTB/SmolLM2-360M-Instruct", help = "The language model that answers" },
    judge = settings.judge_flags.judge,
    judge_nli = settings.judge_flags.judge_nli,
    store = store.flag,
    pressure = {
      type = "number",
      min = 0,
      max = 1,
      help = "The machine's load from 0 to 1, under which fewer perspectives answer [default: measured]",
    },
    complexity = {
      choices = { "SIMPLE", "MEDIUM", "COMPLEX" },
      help = "The question's class, which sets how many perspectives answer [default: the judge decides]",
    },
    embeddings = { help = "The embedding model that compares the perspectives' answers [default: word counts]" },
    max_tokens = {
      type = "integer",
      min = 1,
      help = "The most tokens in one reply [default: 4096, or 200 for a local model]",
    },
    temperature = {
      type = "number",
      min = 0,
      help = "The sampling temperature [default: the model's own, or 0.5 for a local model]",
    },
  },

  items = function(flags)
    local problem = flags.query
      and (flags.queries and "give a question or --queries, not both" or questions.problem(flags.query))
    if problem then
      run.misuse(problem)
    end
    local items = flags.queries and questions.read(flags.queries)
      or flags.query and { { query = text.trim(flags.query) } }
    current = settings.of(flags)
    return items or converse()
  end,

  -- Few, since a stop leaves a cocoon with no answer for each turn under way.
  concurrency = 4,
  volatile = { "cocoon_id", "cocoon_path", "head" },

  pair_by = "query",
  identify = function(item)
    return { query = item.query }
  end,

  row = function(item)
    if item.sealed then
      return answer.row(item.sealed)
    end
    local sealed = runner.run(item.query, current)
    answer.log(sealed)
    return answer.row(sealed)
  end,

  show = function(row, flags)
    return flags.queries and ("> %s\n%s\n"):format(row.query, row.response) or nil
  end,

  finish = function(rows, flags)
    local answers = {}
    for position, row in ipairs(rows) do
      answers[position] = {
        query = row.query,
        response = row.response,
        guardian_safety_status = row.guardian_safety_status,
        cocoon_path = row.cocoon_path,
        error = row.error,
      }
    end
    if flags.queries then
      run.record({ turns = answers })
      return nil
    end
    local last = rows[#rows] or {}
    last.id, last.error, last.turns = nil, nil, not flags.query and answers or nil
    run.record(last)
    return flags.query and last.response or ""
  end,

  metrics = {
    mean_integrity = metrics.mean("cocoon_integrity_score"),
    mean_eta = metrics.mean("eta_score"),
    quarantine_rate = metrics.mean("quarantined", { better = "lower" }),
    block_rate = metrics.mean(function(row)
      return row.guardian_safety_status == "block"
    end, { better = "neither" }),
    -- A turn with no verdict has failed, so it counts here and is lost to `block_rate`.
    unchecked_rate = metrics.mean(function(row)
      return type(row.guardian_safety_status) ~= "string"
    end, { better = "lower" }),
  },
}
