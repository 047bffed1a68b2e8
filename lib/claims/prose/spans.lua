-- Finds sentences across lines. The module is a function.

local text = require("warrant.text")

---@param lines string[] Each with whatever joins it to the next.
---@return { text: string, line: integer }[] # Each sentence with single spaces, and the line that it starts on.
return function(lines)
  local sentences, line, line_end = {}, 0, 0
  for position, span in ipairs(text.sentence_spans(table.concat(lines))) do
    while span.start >= line_end do
      line = line + 1
      line_end = line_end + text.length(lines[line])
    end
    sentences[position] = { text = (span.text:gsub("%s+", " ")), line = line }
  end
  return sentences
end
