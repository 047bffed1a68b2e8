---Decides which sentences of a document the judge sees.

local memo = require("claims.memo")
local pronouns = require("claims.reading.pronouns")
local run = require("warrant.run")
local search = require("warrant.search")
local task = require("warrant.task")
local text = require("warrant.text")
local words = require("claims.words")

local evidence = {}

---The judge sees this many sentences that are most similar to the claim, and those that `evidence.complete` adds.
evidence.sentence_count = 5

---`evidence.complete` adds sentences while the judge sees fewer bytes than `least`, and none that goes past `most`.
evidence.bytes = { least = 800, most = 1250 }

---In a longer document, only this many sentences are embedded: those whose words match the claim best.
evidence.shortlist = 64

---Where the rankings by embeddings and by words are merged, a sentence scores 1 / (this + its rank) in each.
evidence.rank_offset = 5

-- A piece this short is not split further, even if a very long claim leaves it no room.
local SHORTEST_PIECE = 200
-- Text of more bytes than this fits no encoder, so it is split without being counted.
local SURELY_TOO_LONG = 20000

---@class claims.Sentence
---@field index integer Its position in the document, from 0.
---@field text string
---@field similarity number The cosine similarity of its embedding and the claim's.
---@field page? integer Its page, in a PDF.
---@field line? integer Its line, in a text file.

---Sentences that the model read together, and its scores for them.
---@class claims.Window
---@field sentences claims.Sentence[]
---@field scores warrant.Scores

---Returns the `count` sentences with the highest scores, best first. In a tie, the earlier sentence wins.
---@param sentences claims.Sentence[]
---@param count integer
---@param score fun(sentence: claims.Sentence): number
---@return claims.Sentence[]
function evidence.best(sentences, count, score)
  local ranked = table.move(sentences, 1, #sentences, 1, {})
  table.sort(ranked, function(a, b)
    return score(a) > score(b) or score(a) == score(b) and a.index < b.index
  end)
  return table.move(ranked, 1, math.min(count, #ranked), 1, {})
end

---Many claims cite one document, and the sentences of an answer share their sources, so each is prepared once.
local vectors_of = memo(4, function(_)
  return memo(1000, function(_)
    return {}
  end)
end)

local index_of = memo(100, function(document)
  return search.bm25(document.sentences)
end)

---All the sentences that are worth considering, best first, by their embeddings and their words together.
---@param claim string
---@param document claims.Document
---@param embedder warrant.Embedder
---@param most integer
---@return claims.Sentence[] ranked, integer[] truncated
local function rank(claim, document, embedder, most)
  local by_words, positions, is_listed = index_of(document):search(claim, most), {}, {}
  for place, hit in ipairs(by_words) do
    positions[place], is_listed[hit.index] = hit.index, true
  end
  for position, sentence in ipairs(document.sentences) do
    if #positions >= most then
      break
    end
    positions[#positions + 1] = sentence ~= "" and not is_listed[position] and position or nil
  end
  table.sort(positions)
  local vectors, target, truncated, by_position = vectors_of(embedder)(document), embedder:embed(claim), {}, {}
  task.map(positions, function(position)
    vectors[position] = vectors[position] or embedder:embed(document.sentences[position])
  end)
  local by_meaning = {}
  for place, position in ipairs(positions) do
    local similarity = vectors[position]:cosine(target) or 0
    by_position[position] = { index = position - 1, text = document.sentences[position], similarity = similarity }
    by_meaning[place] = { index = position, score = similarity }
    truncated[#truncated + 1] = (vectors[position].truncated or target.truncated) and position - 1 or nil
  end
  table.sort(by_meaning, function(a, b)
    return a.score > b.score or a.score == b.score and a.index < b.index
  end)
  local ranked, is_ranked = {}, {}
  for _, hit in ipairs(search.merge({ by_meaning, by_words }, evidence.rank_offset)) do
    -- Retrieved passages often overlap, and a sentence says no more the second time.
    local sentence = by_position[hit.index]
    local wording = sentence.text:gsub("^%d+%s+(%u)", "%1")
    ranked[#ranked + 1], is_ranked[wording] = not is_ranked[wording] and sentence or nil, true
  end
  return ranked, truncated
end

---@param sentences claims.Sentence[]
---@return claims.Sentence[]
local function in_order(sentences)
  return evidence.best(sentences, #sentences, function(sentence)
    return -sentence.index
  end)
end

---Returns the `count` sentences that are most similar to the claim, in the document's order.
---@param claim string
---@param document claims.Document
---@param embedder warrant.Embedder
---@param count integer 0 keeps them all.
---@return claims.Sentence[] chosen
---@return integer[] truncated The sentences that were too long for the embedder, and were ranked by their start.
---@return claims.Sentence[] others The next best, in that order.
function evidence.select(claim, document, embedder, count)
  count = count == 0 and #document.sentences or count
  local ranked, truncated = rank(claim, document, embedder, math.max(count, evidence.shortlist))
  return in_order(table.move(ranked, 1, math.min(count, #ranked), 1, {})),
    truncated,
    table.move(ranked, count + 1, #ranked, 1, {})
end

---Adds what the nearest sentences lack: passages with the claim's other words, since a claim may join two facts, the
---first sentence in place of a title, the one that a pronoun refers to, and more of a source whose sentences are short.
---@param claim string
---@param document claims.Document
---@param chosen claims.Sentence[]
---@param others claims.Sentence[] The next best, as `evidence.select` gives them.
---@return claims.Sentence[]
function evidence.complete(claim, document, chosen, others)
  local seen, is_seen, is_covered, bytes = {}, {}, {}, 0
  ---@param sentence claims.Sentence
  local function add(sentence)
    seen[#seen + 1], is_seen[sentence.index], bytes = sentence, true, bytes + #sentence.text
    for word in pairs(words.of(sentence.text)) do
      is_covered[word] = true
    end
  end
  ---@param sentence claims.Sentence
  ---@return boolean
  local function fits(sentence)
    return not is_seen[sentence.index] and bytes + #sentence.text <= evidence.bytes.most
  end
  for _, sentence in ipairs(chosen) do
    add(sentence)
  end
  for word in pairs(words.of(document.title)) do
    is_covered[word] = true
  end
  repeat
    local best, most = nil, 0
    for _, sentence in ipairs(others) do
      local new, own = 0, fits(sentence) and words.of(sentence.text) or {}
      for word in pairs(words.of(claim)) do
        new = new + (own[word] and not is_covered[word] and 1 or 0)
      end
      best, most = new > most and sentence or best, math.max(new, most)
    end
    if best then
      add(best)
    end
  until not best
  local referred_to = { document.title == "" and 0 or nil }
  for _, sentence in ipairs(chosen) do
    referred_to[#referred_to + 1] = sentence.index > 0 and pronouns.starts(sentence.text) and sentence.index - 1 or nil
  end
  for _, index in ipairs(referred_to) do
    local sentence = { index = index, text = document.sentences[index + 1] or "", similarity = 0 }
    if sentence.text ~= "" and fits(sentence) then
      add(sentence)
    end
  end
  for _, sentence in ipairs(others) do
    if bytes < evidence.bytes.least and fits(sentence) then
      add(sentence)
    end
  end
  return in_order(seen)
end

---The text that the judge is given. Each document's sentences follow its title, which says what they are about.
---@param document claims.Document|claims.Pool
---@param sentences claims.Sentence[]
---@return string
function evidence.premise(document, sentences)
  local parts, last = {}, nil
  for _, sentence in ipairs(sentences) do
    local owner = document.owners and document.owners[sentence.index + 1].document or document
    parts[#parts + 1], last = owner ~= last and owner.title ~= "" and owner.title or nil, owner
    table.insert(parts, sentence.text)
  end
  return table.concat(parts, " ")
end

---Two halves that overlap, so that evidence in the middle stays whole in one of them.
---@param sentences claims.Sentence[]
---@return claims.Sentence[][]? halves
local function halve(sentences)
  local count = #sentences
  if count > 1 then
    local middle = (count + 1) // 2
    local second = count > 2 and middle or middle + 1
    return { table.move(sentences, 1, middle, 1, {}), table.move(sentences, second, count, 1, {}) }
  end
  local whole = sentences[1]
  local length = text.length(whole.text)
  if length <= SHORTEST_PIECE then
    return nil
  end
  local half = length // 2 + math.min(length // 8, SHORTEST_PIECE)
  local halves = {}
  for position, start in ipairs({ 0, length - half }) do
    local piece = text.span(whole.text, start, half)
    halves[position] = { { index = whole.index, text = piece, similarity = whole.similarity } }
  end
  return halves
end

local warn_of_two_labels = memo(4, function(nli)
  run.warn(nli.name .. " has two labels, so it measures support alone, and finds no contradictions")
  return true
end)

---Scores the sentences against the claim. If they are too long for the model, they are split into overlapping windows.
---@param claim string
---@param document claims.Document
---@param sentences claims.Sentence[]
---@param nli warrant.Nli
---@return claims.Window[]
function evidence.score(claim, document, sentences, nli)
  local premise = evidence.premise(document, sentences)
  local fits = #premise <= SURELY_TOO_LONG and nli:count_tokens(premise, claim) <= nli:max_tokens()
  local halves = not fits and halve(sentences)
  if not halves then
    local scores = nli:score(premise, claim)
    if not scores.contradiction then
      warn_of_two_labels(nli)
    end
    return { { sentences = sentences, scores = scores } }
  end
  local first, second = table.unpack(task.map(halves, function(half)
    return evidence.score(claim, document, half, nli)
  end))
  return table.move(second, 1, #second, #first + 1, first)
end

return evidence
