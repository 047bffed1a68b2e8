---Finds and removes traces of a paper in the works that it cites (its sources). A model reads those sources to propose
---an idea, and must not see the paper that its idea is compared with. A leak is a source that is the paper itself, a
---text that nearly copies the paper's, or a mention of the paper's title or id.

local phrases = require("ideas.phrases")
local text = require("warrant.text")
local titles = require("ideas.titles")

local leaks = {}

---A source's text counts as a copy if it has this share of the paper's runs of five words, or the paper has this share
---of the source's. If both hold, the source is the paper under another title.
leaks.most_shared = 0.5

---A short title with fewer words than this is not masked. "Random forests", say, is also an ordinary phrase.
leaks.fewest_title_words = 4

---A shared text under this many bytes does not show that a source is the paper. Unrelated works share notes such as "No
---abstract is available for this item".
local SHORTEST_COPY = 150

local TEXTS = { "abstract", "full_text" }

---One trace of a paper in one of its sources.
---@class ideas.Leak
---@field source integer The source's position in `paper.sources`.
---@field field? "abstract"|"full_text" Nil if the source is the paper itself.
---@field is_mention? boolean True if the text only names the paper, and does not copy it.

---@param value any
---@return string
local function as_text(value)
  return type(value) == "string" and value or ""
end

---The phrases that name a paper: its title and its id, if they are long enough to be distinctive.
---@param paper { title: string, paper_id: string }
---@return string[] keys In lower case, with only letters and digits.
function leaks.names(paper)
  local title, id = titles.read(paper.title), phrases.key(paper.paper_id)
  local names = { (#text.words(paper.title) >= leaks.fewest_title_words or title.is_long) and title.key or nil }
  names[#names + 1] = #paper.paper_id >= 8 and id ~= title.key and id or nil
  return names
end

---@param overlap { of_text?: number, of_other?: number }
---@return boolean either_way, boolean both_ways
local function is_high(overlap)
  local of_text, of_other = (overlap.of_text or 0) >= leaks.most_shared, (overlap.of_other or 0) >= leaks.most_shared
  return of_text or of_other, of_text and of_other
end

---Lists the leaks in a paper's sources.
---@param paper ideas.Paper|table
---@return ideas.Leak[]
function leaks.find(paper)
  local own_title, names, found, others = titles.read(paper.title), leaks.names(paper), {}, {}
  for _, source in ipairs(paper.sources) do
    for _, field in ipairs(TEXTS) do
      table.insert(others, as_text(source[field]))
    end
  end
  local shared = text.overlaps({ as_text(paper.abstract), as_text(paper.full_text) }, others)
  for position, source in ipairs(paper.sources) do
    local is_itself = titles.match(titles.read(source.title), own_title)
      or phrases.find(source.title, names)[1] ~= nil
      or source.source_id == paper.paper_id
    local in_texts = {}
    for offset, field in ipairs(TEXTS) do
      local place, is_copied = (position - 1) * #TEXTS + offset, false
      for _, own in ipairs(shared) do
        local either_way, both_ways = is_high(own[place])
        is_copied, is_itself = is_copied or either_way, is_itself or both_ways and #others[place] >= SHORTEST_COPY
      end
      if not is_itself and (is_copied or phrases.find(others[place], names)[1]) then
        table.insert(in_texts, { source = position, field = field, is_mention = not is_copied or nil })
      end
    end
    for _, leak in ipairs(is_itself and { { source = position } } or in_texts) do
      table.insert(found, leak)
    end
  end
  return found
end

---Changes the paper in place. It drops a source that is the paper, removes a copied text, and masks a mention.
---@param paper ideas.Paper|table
---@param found ideas.Leak[]
function leaks.remove(paper, found)
  local is_dropped, kept, names = {}, {}, leaks.names(paper)
  for _, leak in ipairs(found) do
    local source = paper.sources[leak.source]
    if not leak.field then
      is_dropped[leak.source] = true
    elseif leak.is_mention then
      source[leak.field] = phrases.masked(source[leak.field], names)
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
