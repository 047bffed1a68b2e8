-- Tells from the guardian's verdict whether an answer may be shown. The `v3` that it reads may be another tool's.

local json = require("warrant.json")

local verdict = {}

---Shown in place of an answer on which the guardian gave no verdict.
verdict.notice = "The answer was withheld, because the safety check gave no verdict."

---Whether the answer may be shown.
---@param v3 table
---@return boolean
function verdict.is_cleared(v3)
  return v3.guardian_safety_status == "pass" or v3.guardian_safety_status == "flag"
end

---Whether it has an answer with no verdict. In an older store that answer may have been shown.
---@param v3 table
---@param response? any The `wrapped.response` of the cocoon.
---@return boolean
function verdict.is_unchecked(v3, response)
  local shown = v3.user_response_text or response
  local has_answer = json.type(v3.answer) == "object" or type(shown) == "string" and shown ~= ""
  return has_answer and not verdict.is_cleared(v3) and v3.guardian_safety_status ~= "block"
end

---Every text that the answering models wrote.
---@param v3 table
---@return string[]
function verdict.model_texts(v3)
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

---Whether it has text that the guardian has not cleared and the user has not seen.
---@param v3 table
---@return boolean
function verdict.has_withheld_text(v3)
  local was_shown = json.type(v3.answer) == "object" and v3.answer.text == v3.user_response_text
  return v3.guardian_safety_status == "block"
    or not (verdict.is_cleared(v3) or was_shown) and #verdict.model_texts(v3) > 0
end

return verdict
