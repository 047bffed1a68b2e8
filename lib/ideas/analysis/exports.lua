-- Formats a study's ideas and episodes for reading (Markdown, CSV) and for training (chat JSONL, rewards).

local axes = require("ideas.axes")
local json = require("warrant.json")
local keys = require("ideas.study.keys")
local llm = require("warrant.llm")
local prompts = require("ideas.prompts")
local representation = require("ideas.analysis.representation")
local steering = require("ideas.steering")

local exports = {}

---Puts a text on one line, and escapes what Markdown or HTML would interpret.
---@param content string
---@return string
local function escaped(content)
  return (
    content
      :gsub("%s+", " ")
      :gsub("[\\`*_%[%]#|~$]", "\\%0")
      :gsub("[&<>]", { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" })
  )
end

---@param rows table[] From `exports.table`.
---@return string
function exports.markdown(rows)
  local parts, paper_id = { "# Ideas" }, nil
  for _, row in ipairs(rows) do
    if row.paper_id ~= paper_id then
      paper_id = row.paper_id
      table.insert(parts, "## " .. escaped(row.title or paper_id))
    end
    local pattern, paradigm = row[axes[1].name], row[axes[2].name]
    table.insert(parts, "### " .. escaped(row.source .. (row.condition and ", " .. row.condition or "")))
    table.insert(parts, "**Motivation.** " .. escaped(row.motivation))
    table.insert(parts, "**Method.** " .. escaped(row.method))
    parts[#parts + 1] = pattern and ("**Labels.** %s, %s"):format(escaped(pattern), escaped(paradigm))
  end
  return table.concat(parts, "\n\n") .. "\n"
end

---@param ideas ideas.StudyIdea[]
---@param paper_summaries table<string, ideas.PaperSummary>
---@param judged table<string, ideas.Annotation> By key.
---@return string[] columns, table[] rows
function exports.table(ideas, paper_summaries, judged)
  local columns = { "paper_id", "title", "source", "condition", "motivation", "method", axes[1].name, axes[2].name }
  local rows = {}
  for _, diagnostic in ipairs(prompts.diagnostics) do
    table.insert(columns, diagnostic.key)
  end
  table.move({ "judge", "turns" }, 1, 2, #columns + 1, columns)
  for position, study_idea in ipairs(ideas) do
    local annotated = judged[study_idea.id] or {}
    rows[position] = {
      paper_id = study_idea.paper_id,
      title = paper_summaries[study_idea.paper_id] and paper_summaries[study_idea.paper_id].title,
      source = study_idea.source,
      condition = study_idea.condition and steering.name(study_idea.condition),
      motivation = study_idea.idea.motivation,
      method = study_idea.idea.method,
      judge = annotated.judge,
      turns = study_idea.episode and study_idea.episode.turns,
    }
    for _, fields in ipairs({ annotated.labels or {}, annotated.diagnostics }) do
      for name, value in pairs(fields) do
        rows[position][name] = value
      end
    end
  end
  return columns, rows
end

---@param message warrant.Message
---@return table
local function chat_message(message)
  local calls = {}
  for position, call in ipairs(message.tool_calls or {}) do
    local arguments = call.args and call.arguments or json.encode(call.args or json.object())
    calls[position] = { id = call.id, type = "function", ["function"] = { name = call.name, arguments = arguments } }
  end
  return {
    role = message.role,
    content = message.content,
    tool_call_id = message.tool_call_id,
    tool_calls = calls[1] and calls,
  }
end

---An episode in OpenAI's chat format.
---@param episode ideas.Episode
---@return table? trajectory Nil if its transcript lacks a message, as althist's lack their reminders.
function exports.trajectory(episode)
  local conversation = llm.conversation(episode.path)
  local messages, tools = { conversation.system and { role = "system", content = conversation.system } }, {}
  for _, message in ipairs(conversation.messages) do
    if message.role == "assistant" and messages[1] and messages[#messages].role == "assistant" then
      return nil
    end
    table.insert(messages, chat_message(message))
  end
  for position, tool in ipairs(conversation.tools) do
    tools[position] = { type = "function", ["function"] = tool }
  end
  return { id = keys.of(episode), messages = messages, tools = tools }
end

---An episode's rewards, each in its own field, with null for one that was not measured.
---@param episode ideas.Episode
---@param annotated? ideas.Annotation
---@param terms? warrant.Representation
---@return table
function exports.rewards(episode, annotated, terms)
  ---@type table<string, number|lightuserdata>
  local rewards = { submitted = episode.idea and 1 or 0 }
  for _, term in ipairs(representation.terms) do
    rewards[term] = terms and terms[term] or json.null
  end
  for _, diagnostic in ipairs(prompts.diagnostics) do
    rewards[diagnostic.key] = annotated and annotated.diagnostics[diagnostic.key] or json.null
  end
  for _, axis in ipairs(axes) do
    local asked, got =
      episode.condition[axis.steered_by], annotated and annotated.labels and annotated.labels[axis.name]
    rewards["obeyed_" .. axis.steered_by] = asked and got and (asked == got and 1 or 0) or json.null
  end
  return {
    id = keys.of(episode),
    paper_id = episode.paper_id,
    source = episode.source,
    condition = steering.stored(episode.condition),
    transcript = episode.path,
    rewards = rewards,
  }
end

return exports
