-- Turns texts in any script into vectors of word counts, with no word list for any language.

local text = require("warrant.text")
local writing_systems = require("audit.echo.writing_systems")

local terms = {}

---Words are cut to this many characters, which merges most inflections.
terms.stem_length = 6

---Words, and where a script has no spaces, each character and each pair of neighbours.
---@param content string
---@return string[]
local function terms_of(content)
  local found, previous = {}, nil
  for _, word in ipairs(text.word_spans(text.normalize(content))) do
    local may_pair = writing_systems.is_unspaced(word.text)
    table.insert(found, word.text:find("^%d") and word.text or text.span(word.text, 0, terms.stem_length))
    if may_pair and previous and previous.start + previous.length == word.start then
      table.insert(found, previous.text .. word.text)
    end
    previous = may_pair and word or nil
  end
  return found
end

---One vector for each text, all over the same terms. A term weighs 1 + ln(count), or words like "the" would make any
---two long texts similar. A text with no words counts as one term.
---@param texts string[]
---@return number[][]
function terms.vectors(texts)
  local indexes, size, counts, vectors = {}, 0, {}, {}
  for position, content in ipairs(texts) do
    local own, found = {}, terms_of(content)
    for _, term in ipairs(#found > 0 and found or { content }) do
      size = size + (indexes[term] and 0 or 1)
      indexes[term] = indexes[term] or size
      own[indexes[term]] = (own[indexes[term]] or 0) + 1
    end
    counts[position] = own
  end
  for position, own in ipairs(counts) do
    vectors[position] = {}
    for index = 1, size do
      vectors[position][index] = own[index] and 1 + math.log(own[index]) or 0
    end
  end
  return vectors
end

return terms
