---Term vectors of texts in any script. No language's word list is used.

local text = require("warrant.text")
local writing_systems = require("audit.echo.writing_systems")

local terms = {}

---So many characters of a word count, which joins most of its inflections.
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

---One vector for each text, all over the same terms. A term weighs 1 + ln(count), or else "the" and its like would
---make any two long texts alike. A text with no words is one term, itself.
---@param texts string[]
---@return number[][]
function terms.vectors(texts)
  local places, size, counts, vectors = {}, 0, {}, {}
  for position, content in ipairs(texts) do
    local own, found = {}, terms_of(content)
    for _, term in ipairs(#found > 0 and found or { content }) do
      size = size + (places[term] and 0 or 1)
      places[term] = places[term] or size
      own[places[term]] = (own[places[term]] or 0) + 1
    end
    counts[position] = own
  end
  for position, own in ipairs(counts) do
    vectors[position] = {}
    for place = 1, size do
      vectors[position][place] = own[place] and 1 + math.log(own[place]) or 0
    end
  end
  return vectors
end

return terms
