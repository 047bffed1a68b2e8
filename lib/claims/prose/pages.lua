---The sentences of printed pages, each with the page that it starts on.

local text = require("warrant.text")

local pages = {}

---A line of less than this share of the usual length, with no stop, is a heading if a capital follows.
local SHORT = 0.7
---Headers and footers lie within so many lines of a page's edge.
local MARGIN = 2

---@class claims.Line
---@field text string
---@field page integer
---@field margin? string What it has in common with a header or footer of another page.

---@param contents (string|false)[]
---@return claims.Line[]
local function lines_of(contents)
  local all, counts, kept = {}, {}, {}
  for page, content in ipairs(contents) do
    local first = #all + 1
    for line in (content or ""):gmatch("[^\r\n]+") do
      all[#all + 1] = line:find("%S") and { text = text.trim((line:gsub("%s+", " "))), page = page } or nil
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
---@return integer usual_length, table<string, true> hyphenated Words that have a hyphen in the middle of a line.
local function habits_of(lines)
  local lengths, hyphenated = {}, {}
  for place, line in ipairs(lines) do
    lengths[place] = #line.text
    for word in line.text:lower():gmatch("%f[%a]%a+%-%a+") do
      hyphenated[word] = true
    end
  end
  table.sort(lengths)
  return lengths[math.ceil(#lengths * 0.75)] or 0, hyphenated
end

---@param contents (string|false)[] As `pdf.pages` gives them.
---@return claims.Placed[]
function pages.sentences(contents)
  local lines, parts = lines_of(contents), {}
  local usual_length, hyphenated = habits_of(lines)
  for place, line in ipairs(lines) do
    local following = lines[place + 1] and lines[place + 1].text or ""
    local head, tail = line.text:match("%f[%a](%a+)%-$"), following:match("^%l+")
    if head then
      parts[place] = tail and not hyphenated[head:lower() .. "-" .. tail] and line.text:sub(1, -2) or line.text
    else
      local is_heading = #line.text < SHORT * usual_length
        and not line.text:find("[,;.]$")
        and following:find("^[%u%d]")
      parts[place] = line.text .. (is_heading and "\n\n" or "\n")
    end
  end
  local sentences, place, part_end = {}, 0, 0
  for position, span in ipairs(text.sentence_spans(table.concat(parts))) do
    while span.start >= part_end do
      place = place + 1
      part_end = part_end + text.length(parts[place])
    end
    sentences[position] = { text = (span.text:gsub("%s+", " ")), page = lines[place].page }
  end
  return sentences
end

return pages
