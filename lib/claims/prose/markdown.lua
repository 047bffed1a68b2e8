---Splits a text or Markdown file into sentences, each with its line number.

local spans = require("claims.prose.spans")
local text = require("warrant.text")

local markdown = {}

---@class claims.PlacedSentence
---@field text string The sentence, with its line breaks removed.
---@field line? integer
---@field page? integer

---A line that is shorter than this, in bytes, was not wrapped.
local SHORT_LINE = 60

---Patterns for the first and the last line of a code block or a comment.
local NOT_PROSE =
  { { "^```[^`]*$", "^```+$" }, { "^````+$", "^````+$" }, { "^~~~%a*$", "^~~~$" }, { "^<!%-%-", "%-%->$" } }
local FRONT_MATTER_END = "^[-.][-.][-.]$"

---@param line string
---@return string
local function without_markup(line)
  line = line:find("^>%d") and line or line:gsub("^[%s>]*", "")
  line = line:gsub("%[%^[%w_-]*%]", ""):gsub("!?%[([^][]*)%]%([^()]*%)", "%1"):gsub(" ?%[%d[%d, -]*%]", "")
  line = line:gsub("%*%*", ""):gsub("`", ""):gsub("%f[%w*]%*(%w[^*]*)%*%f[^%w*]", "%1")
  return (line:gsub("%f[%w_]__?(%w[^_]*)__?%f[^%w_]", "%1"))
end

---Empties front matter, code blocks and comments. One that is never closed is kept as prose, so that no text is lost.
---@param lines string[]
local function drop_non_prose(lines)
  local number, is_unclosed = 1, {}
  while lines[number] do
    local ending = number == 1 and lines[1] == "---" and (lines[2] or ""):find("^[%w_]+:") and FRONT_MATTER_END
    for _, delimiters in ipairs(NOT_PROSE) do
      ending = lines[number]:find(delimiters[1]) and delimiters[2] or ending
    end
    local last = lines[number]:find("^<!") and number or number + 1
    while ending and not is_unclosed[ending] and not (lines[last] or ""):find(ending) do
      last, is_unclosed[ending] = last + 1, not lines[last]
    end
    for place = number, ending and not is_unclosed[ending] and last or 0 do
      lines[place], number = "", place
    end
    number = number + 1
  end
end

---Headings, rules and link targets assert nothing, and are emptied. A table's row stands alone.
---@param lines string[] Changed in place.
---@return string? title The first heading.
local function keep_prose(lines)
  local title
  drop_non_prose(lines)
  for number, line in ipairs(lines) do
    local heading, above = line:match("^#+%s+(.*)") or line:match("^%*%*([^*]*[^*.!])%*%*:?$"), lines[number - 1] or ""
    local is_rule = line:find("^[%s=*_|:~-]*$") and line:find("[=*_~-][%s|:]*[=*_~-]")
    if heading or is_rule or line:find("^%[[^]^]*%]:%s+%S+$") then
      title, lines[number] = title or heading and without_markup(heading), ""
      if is_rule and above ~= "" and not above:find("[.!?]$") and (line:find("|") or not above:find("^[-*+] ")) then
        title, lines[number - 1] = title or not line:find("|") and above or nil, ""
      end
    elseif line:find("^|") then
      lines[number] = "- " .. text.trim((without_markup(line):gsub("|", " ")))
    else
      lines[number] = without_markup(line)
    end
  end
  return title
end

---The text that joins two lines. A short line with no full stop ends a sentence if a capital follows. A number that
---ends a wrapped sentence does not start a list.
---@param line string
---@param following string
---@return string
local function separator(line, following)
  local number = tonumber(following:match("^(%d%d?)%. "))
  if number and number > 1 and line:find("%l$") and not line:find("^%d%d?%. ") then
    return " "
  end
  return #line < SHORT_LINE and line:find("%w$") and following:find("^%u%l") and "\n\n" or "\n"
end

---@param content string
---@return claims.PlacedSentence[] sentences
---@return string? title
function markdown.sentences(content)
  local lines = {}
  for line in (content:gsub("\r\n?", "\n") .. "\n"):gmatch("([^\n]*)\n") do
    table.insert(lines, text.trim(line))
  end
  local title = keep_prose(lines)
  for number, line in ipairs(lines) do
    lines[number] = line .. separator(line, lines[number + 1] or "")
  end
  local sentences = spans(lines)
  for _, sentence in ipairs(sentences) do
    sentence.text = sentence.text:gsub("^[-*+] ", ""):gsub("^• ", ""):gsub("^%d%d?[.)] ", "")
  end
  return sentences, title
end

return markdown
