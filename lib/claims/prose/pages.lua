---Splits the pages of a PDF into sentences, each with the page that it starts on.

local spans = require("claims.prose.spans")
local text = require("warrant.text")

local pages = {}

---A line with no full stop is a heading if a capital follows, and it has a gap below it or is shorter than this
---fraction of the usual line.
local SHORT = 0.7
---Headers and footers lie within this many lines of a page's edge.
local MARGIN = 2

---@class claims.Line
---@field text string
---@field page integer
---@field has_gap boolean Whether an empty line follows it.
---@field margin? string Near a page's edge, its text with numbers masked, for finding repeated headers.

---@param contents (string|false)[]
---@return claims.Line[]
local function lines_of(contents)
  local all, counts, kept = {}, {}, {}
  for page, content in ipairs(contents) do
    local first = #all + 1
    for line, ends in (content or ""):gmatch("([^\n]+)(\n*)") do
      all[#all + 1] = line:find("%S")
          and { text = text.trim((line:gsub("%s+", " "))), page = page, has_gap = #ends > 1 }
        or nil
    end
    for place = first, #all do
      local line = all[place]
      line.margin = (place < first + MARGIN or place > #all - MARGIN) and (line.text:gsub("%d+", "0")) or nil
      if line.margin then
        counts[line.margin] = (counts[line.margin] or 0) + 1
      end
    end
  end
  for _, line in ipairs(all) do
    local is_running = line.margin
      and not line.text:find("[.!?]$")
      and counts[line.margin] >= math.max(2, #contents // 3)
    kept[#kept + 1] = not is_running and line.margin ~= "0" and line or nil
  end
  return kept
end

---@param lines claims.Line[]
---@return integer usual_length
---@return table<string, true> hyphenated Words that have a hyphen in the middle of a line.
---@return boolean is_double_spaced
local function layout_of(lines)
  local lengths, hyphenated, gaps = {}, {}, 0
  for place, line in ipairs(lines) do
    lengths[place], gaps = #line.text, gaps + (line.has_gap and 1 or 0)
    for word in line.text:lower():gmatch("%f[%a]%a+%-%a+") do
      hyphenated[word] = true
    end
  end
  table.sort(lengths)
  return lengths[math.ceil(#lengths * 0.75)] or 0, hyphenated, gaps > #lines / 2
end

---@param contents (string|false)[] As `pdf.pages` gives them.
---@return claims.PlacedSentence[]
function pages.sentences(contents)
  local lines, parts = lines_of(contents), {}
  local usual_length, hyphenated, is_double_spaced = layout_of(lines)
  for place, line in ipairs(lines) do
    local following = lines[place + 1] and lines[place + 1].text or ""
    local head, tail = line.text:match("%f[%a](%a+)%-$"), following:match("^%l+")
    if head then
      parts[place] = tail and not hyphenated[head:lower() .. "-" .. tail] and line.text:sub(1, -2) or line.text
    else
      local stands_apart = #line.text < SHORT * usual_length or line.has_gap and not is_double_spaced
      local is_heading = stands_apart and not line.text:find("[,;.]$") and following:find("^[%u%d]")
      parts[place] = line.text .. (is_heading and "\n\n" or "\n")
    end
  end
  local sentences = {}
  for _, span in ipairs(spans(parts)) do
    -- The dots of a table of contents are no sentences.
    if span.text:find("[^%p%s]") then
      table.insert(sentences, { text = span.text, page = lines[span.line].page })
    end
  end
  return sentences
end

return pages
