---The sentences of a text or Markdown file, each with its line.

local text = require("warrant.text")

local markdown = {}

---@class claims.Placed
---@field text string On one line.
---@field line? integer
---@field page? integer

---@param line string
---@return string
local function without_marks(line)
  line = line:gsub("^[%s>]*", ""):gsub("%[%^[%w_-]*%]", ""):gsub("!?%[([^][]*)%]%([^()]*%)", "%1")
  line = line:gsub("%*%*", ""):gsub("`", ""):gsub("%f[%w*]%*(%w[^*]*)%*%f[^%w*]", "%1")
  return (line:gsub("%f[%w_]__?(%w[^_]*)__?%f[^%w_]", "%1"))
end

---Headings, code, front matter, rules and link targets assert nothing, and are emptied. A table's row stands alone.
---@param lines string[] Changed in place.
---@return string? title The first heading.
local function keep_prose(lines)
  local title
  local closing = lines[1] == "---" and (lines[2] or ""):find("^[%w_]+:") and "---" or nil
  for number, line in ipairs(lines) do
    local fence, heading = line:match("^%s*(```)") or line:match("^%s*(~~~)"), line:match("^#+%s+(.*)")
    local is_rule = line:find("^[%s=*_|:-]*$") and line:find("[=*_-][%s|:]*[=*_-]")
    if closing then
      closing, lines[number] = (number == 1 or (fence or line) ~= closing) and closing or nil, ""
    elseif fence or heading or is_rule or line:find("^%s*%[[^]^]*%]:%s") or line:find("^%s*<!%-%-.*%-%->$") then
      closing, title, lines[number] = fence, title or heading and without_marks(heading), ""
      if is_rule and number > 1 and lines[number - 1] ~= "" and not lines[number - 1]:find("[.!?]$") then
        title, lines[number - 1] = title or not line:find("|") and lines[number - 1] or nil, ""
      end
    elseif line:find("^%s*|") then
      lines[number] = "- " .. text.trim((without_marks(line):gsub("|", " ")))
    else
      lines[number] = without_marks(line)
    end
  end
  return title
end

---@param content string
---@return claims.Placed[] sentences, string? title
function markdown.sentences(content)
  local lines = {}
  for line in (content:gsub("\r\n?", "\n") .. "\n"):gmatch("([^\n]*)\n") do
    table.insert(lines, text.trim(line))
  end
  local title = keep_prose(lines)
  local sentences, line, line_end = {}, 1, text.length(lines[1])
  for _, span in ipairs(text.sentence_spans(table.concat(lines, "\n"))) do
    while span.start > line_end do
      line = line + 1
      line_end = line_end + 1 + text.length(lines[line])
    end
    local sentence = span.text:gsub("%s+", " "):gsub("^[-*+] ", ""):gsub("^• ", ""):gsub("^%d%d?[.)] ", "")
    table.insert(sentences, { text = sentence, line = line })
  end
  return sentences, title
end

return markdown
