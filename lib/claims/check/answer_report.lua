-- Formats a row of `claims answers` for the terminal. The module is a function.

local figures = require("warrant.figures")
local text = require("warrant.text")

---@param answer string
---@param spans table[]
---@return string # With each span between brackets, and its number after it.
local function marked(answer, spans)
  local parts, at, byte = {}, 0, 1
  ---@param position integer
  ---@return string
  local function up_to(position)
    local first = byte
    byte, at = utf8.offset(answer, position - at + 1, byte), position
    return answer:sub(first, byte - 1)
  end
  for number, span in ipairs(spans) do
    table.insert(parts, up_to(span.start))
    table.insert(parts, ("⟦%s⟧(%d)"):format(up_to(span["end"]), number))
  end
  return table.concat(parts) .. answer:sub(byte)
end

---@param row table
---@return string
return function(row)
  local count = ("%d of %d sentences supported"):format(row.checked - #row.unsupported, row.checked)
  local heading = ("%s  [%s] "):format(
    row.checked == 0 and "NO CLAIMS" or row.supported and "SUPPORTED" or "UNSUPPORTED",
    row.id
  )
  local lines = {
    figures.line(
      heading,
      (row.question and row.question .. "  " or "") .. (row.checked > 0 and "(" .. count .. ")" or "")
    ),
  }
  for line in (row.supported and "" or marked(row.answer, row.unsupported)):gmatch("[^\r\n]+") do
    table.insert(lines, text.wrap(line, { prefix = "  " }))
  end
  for number, span in ipairs(row.unsupported) do
    local prefix = ("    (%d) %s, P(supported) %.2f; "):format(number, span.status, span.probability)
    local has_quote = type(span.quote) == "string"
    table.insert(lines, figures.line(prefix, has_quote and "nearest: " .. span.quote or "the contexts have no text"))
  end
  return table.concat(lines, "\n") .. "\n"
end
