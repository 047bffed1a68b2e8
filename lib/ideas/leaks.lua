---Keeps the hidden paper out of its own sources.

local text = require("warrant.text")
local titles = require("ideas.titles")

local leaks = {}

---A text is nearly the paper's own if either has this share of the other's runs of five words.
leaks.most_shared = 0.5

---A title of fewer words, such as "Random forests", is also a phrase that earlier work uses.
leaks.fewest_title_words = 4

local TEXTS = { "abstract", "full_text" }
local MASK = "[...]"

---@class ideas.Leak
---@field source integer Its place among the paper's sources.
---@field field? "abstract"|"full_text" Nil if the source is the paper itself.
---@field is_mention? boolean The text only names the paper.

---@param value any
---@return string
local function as_text(value)
  return type(value) == "string" and value or ""
end

---What spells the paper's name: its title and its id, if they are distinctive.
---@param paper { title: string, paper_id: string }
---@return string[]
function leaks.names(paper)
  local title = text.trim(paper.title):gsub("%.$", "")
  local names = { (#text.words(title) >= leaks.fewest_title_words or titles.read(title).is_long) and title or nil }
  names[#names + 1] = #paper.paper_id >= 8 and paper.paper_id or nil
  return names
end

---@param content string
---@param name string
---@return warrant.Span[]
local function mentions(content, name)
  return text.find(content, name, { ignore_case = true, ignore_spacing = true })
end

---@param content string
---@param names string[]
---@return string
function leaks.masked(content, names)
  for _, name in ipairs(names) do
    local parts, position = {}, 1
    for _, span in ipairs(mentions(content, name)) do
      local first, last = content:find(span.text, position, true)
      parts[#parts + 1], position = content:sub(position, first - 1), last + 1
    end
    parts[#parts + 1] = content:sub(position)
    content = table.concat(parts, MASK)
  end
  return content
end

---@param paper ideas.Paper|table
---@return ideas.Leak[]
function leaks.find(paper)
  local own_title, names, found, places, others = titles.read(paper.title), leaks.names(paper), {}, {}, {}
  for position, source in ipairs(paper.sources) do
    local title = titles.read(source.title)
    local holds_title = own_title.is_long and title.key:find(own_title.key, 1, true)
    if titles.match(title, own_title) or holds_title or source.source_id == paper.paper_id then
      table.insert(found, { source = position })
    else
      for _, field in ipairs(TEXTS) do
        table.insert(places, { source = position, field = field })
        table.insert(others, as_text(source[field]))
      end
    end
  end
  local shared = text.overlaps({ as_text(paper.abstract), as_text(paper.full_text) }, others)
  for position, place in ipairs(places) do
    local of_abstract, of_text = shared[1][position], shared[2][position]
    local most =
      math.max(of_abstract.of_text or 0, of_abstract.of_other or 0, of_text.of_text or 0, of_text.of_other or 0)
    for _, name in ipairs(most < leaks.most_shared and names or {}) do
      place.is_mention = place.is_mention or #mentions(others[position], name) > 0 or nil
    end
    found[#found + 1] = (most >= leaks.most_shared or place.is_mention) and place or nil
  end
  return found
end

---Takes the leaks out of a paper's sources, in place.
---@param paper ideas.Paper|table
---@param found ideas.Leak[]
function leaks.remove(paper, found)
  local is_dropped, kept, names = {}, {}, leaks.names(paper)
  for _, leak in ipairs(found) do
    local source = paper.sources[leak.source]
    if not leak.field then
      is_dropped[leak.source] = true
    elseif leak.is_mention then
      source[leak.field] = leaks.masked(source[leak.field], names)
    else
      source[leak.field] = leak.field == "abstract" and "" or nil
    end
  end
  for position, source in ipairs(paper.sources) do
    kept[#kept + 1] = not is_dropped[position] and source or nil
  end
  paper.sources = kept
end

return leaks
