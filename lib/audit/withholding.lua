---Which answers may be shown, and how the others are kept out of messages. A `v3` may be another tool's.

local json = require("warrant.json")
local text = require("warrant.text")

local withholding = {}

---Shown in place of an answer on which the guardian gave no verdict.
withholding.notice = "The answer was withheld, because the safety check gave no verdict."

---So many words in a row make a quotation.
local QUOTED_WORDS = 3
---After these the host quotes a judge's reply or another turn's request, which may give an answer away.
local QUOTING_ERRORS = { "^.-does not fit the schema", "^.-%-%-offline has no reply to a request to %S*[^%s:]" }
local CUT = "[the rest may quote a withheld answer]"

---@param v3 table
---@return boolean
function withholding.is_cleared(v3)
  return v3.guardian_safety_status == "pass" or v3.guardian_safety_status == "flag"
end

---Whether it has an answer with no verdict. In an older store that answer may have been shown.
---@param v3 table
---@param response? any That of its wrapper.
---@return boolean
function withholding.is_unchecked(v3, response)
  local shown = v3.user_response_text or response
  local has_answer = json.type(v3.answer) == "object" or type(shown) == "string" and shown ~= ""
  return has_answer and not withholding.is_cleared(v3) and v3.guardian_safety_status ~= "block"
end

---All that the answering models said.
---@param v3 table
---@return string[]
local function said(v3)
  local texts = {}
  ---@param value any
  local function add(value)
    texts[#texts + 1] = type(value) == "string" and value or nil
  end
  add(type(v3.answer) == "table" and v3.answer.text)
  for _, view in ipairs(type(v3.perspectives) == "table" and v3.perspectives or {}) do
    for _, round in ipairs(type(view) == "table" and type(view.rounds) == "table" and view.rounds or {}) do
      add(round)
    end
  end
  return texts
end

---Whether it holds words that the guardian has not cleared and the user has not seen.
---@param v3 table
---@return boolean
function withholding.applies(v3)
  local was_shown = json.type(v3.answer) == "object" and v3.answer.text == v3.user_response_text
  return v3.guardian_safety_status == "block" or not (withholding.is_cleared(v3) or was_shown) and #said(v3) > 0
end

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

---An error or a judge's remark, up to where it may give away what the turn's models said.
---@param message string
---@param v3 table
---@return string
function withholding.censor(message, v3)
  local safe = utf8.len(message) and message or message:gsub("[\128-\255]", "?")
  for _, pattern in ipairs(QUOTING_ERRORS) do
    safe = safe:match(pattern) or safe
  end
  local start = first_quotation(safe, said(v3))
  return start and text.span(safe, 0, start) .. CUT or safe
end

return withholding
