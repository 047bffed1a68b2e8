-- Keeps a withheld answer out of error messages and judges' remarks, which may quote it.

local text = require("warrant.text")
local verdict = require("audit.safety.verdict")

local redaction = {}

---This many words in a row count as a quotation.
local QUOTED_WORDS = 3
---After these the host quotes a judge's reply or another turn's request, which may give an answer away.
local QUOTING_ERRORS = { "^.-does not fit the schema", "^.-%-%-offline has no reply to a request to %S*[^%s:]" }
local CUT = "[the rest may quote a withheld answer]"

---Where a message starts to quote one of the texts, in characters.
---@param message string
---@param texts string[]
---@return integer?
local function first_quotation(message, texts)
  local runs = {}
  for _, content in ipairs(texts) do
    local words = text.words(text.lower(content))
    for first = 1, #words > 0 and math.max(#words - QUOTED_WORDS + 1, 1) or 0 do
      runs[table.concat(words, " ", first, math.min(first + QUOTED_WORDS - 1, #words))] = true
    end
  end
  -- A server may quote a request as JSON, in which line ends and other scripts are escaped.
  local spans = text.word_spans((message:gsub("\\[nrt]", "  ")))
  for first, span in ipairs(spans) do
    if span.text:find("^u%x%x%x%x") then
      return span.start
    end
    local words = {}
    for last = first, math.min(first + QUOTED_WORDS - 1, #spans) do
      table.insert(words, text.lower(spans[last].text))
      if runs[table.concat(words, " ")] then
        return span.start
      end
    end
  end
end

---Cuts an error or a judge's remark off where it may start to quote the turn's answers.
---@param message string
---@param v3 table
---@return string
function redaction.redact(message, v3)
  local safe = utf8.len(message) and message or message:gsub("[\128-\255]", "?")
  for _, pattern in ipairs(QUOTING_ERRORS) do
    safe = safe:match(pattern) or safe
  end
  local start = first_quotation(safe, verdict.model_texts(v3))
  return start and text.span(safe, 0, start) .. CUT or safe
end

return redaction
