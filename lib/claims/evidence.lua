---Decides which sentences of a document the natural language inference (NLI) model sees.

local memo = require("claims.memo")
local run = require("warrant.run")
local search = require("warrant.search")
local task = require("warrant.task")
local text = require("warrant.text")

local evidence = {}

---How many sentences of a document the model sees. They are the ones most similar to the claim.
evidence.sentence_count = 5

---In a longer file, only this many sentences are embedded: those whose words match the claim best.
evidence.shortlist = 48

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

---Remembers the embeddings of each document's sentences, for each embedder, because many claims cite one document.
local vectors_of = memo(4, function(embedder)
  return memo(1000, function(document)
    return task.map(document.sentences, function(sentence)
      return sentence ~= "" and embedder:embed(sentence)
    end)
  end)
end)

---@param sentence claims.Sentence
---@return number
local function similarity_of(sentence)
  return sentence.similarity
end

local words_of = memo(100, function(document)
  return search.bm25(document.sentences)
end)

---@param claim string
---@param document claims.Document
---@param embedder warrant.Embedder
---@param count integer
---@return { position: integer, vector: warrant.Vector|false }[]
local function embedded(claim, document, embedder, count)
  if document.file and count > 0 and #document.sentences > evidence.shortlist then
    return task.map(words_of(document):search(claim, math.max(count, evidence.shortlist)), function(hit)
      return { position = hit.index, vector = embedder:embed(document.sentences[hit.index]) }
    end)
  end
  local all = {}
  for position, vector in ipairs(vectors_of(embedder)(document)) do
    all[position] = { position = position, vector = vector }
  end
  return all
end

---Merges the ranking by similarity with the ranking by words, as `claims.retrieval` does for documents.
---@param claim string
---@param document claims.Document
---@param candidates claims.Sentence[]
---@return fun(sentence: claims.Sentence): number
local function fused_score(claim, document, candidates)
  local scores = {}
  for rank, sentence in ipairs(evidence.best(candidates, #candidates, similarity_of)) do
    scores[sentence.index] = 1 / (evidence.rank_offset + rank)
  end
  for rank, hit in ipairs(words_of(document):search(claim, evidence.shortlist)) do
    scores[hit.index - 1] = (scores[hit.index - 1] or 0) + 1 / (evidence.rank_offset + rank)
  end
  return function(sentence)
    return scores[sentence.index]
  end
end

---Returns the `count` sentences that are most similar to the claim, in the document's order.
---@param claim string
---@param document claims.Document
---@param embedder warrant.Embedder
---@param count integer 0 keeps them all.
---@param by_words? boolean Shared words count as much as the embeddings do.
---@return claims.Sentence[] chosen
---@return integer[] truncated The sentences that were too long for the embedder, and were ranked by their start.
function evidence.select(claim, document, embedder, count, by_words)
  local target, candidates, truncated = embedder:embed(claim), {}, {}
  for _, entry in ipairs(embedded(claim, document, embedder, count)) do
    local vector = entry.vector
    if vector then
      local index, sentence = entry.position - 1, document.sentences[entry.position]
      table.insert(candidates, { index = index, text = sentence, similarity = vector:cosine(target) })
      truncated[#truncated + 1] = (vector.truncated or target.truncated) and index or nil
    end
  end
  local score = by_words and fused_score(claim, document, candidates) or similarity_of
  local chosen = evidence.best(candidates, count == 0 and #candidates or count, score)
  table.sort(chosen, function(a, b)
    return a.index < b.index
  end)
  return chosen, truncated
end

---The text that the NLI model is given as its premise. It starts with the title, which says what the sentences are
---about.
---@param document claims.Document
---@param sentences claims.Sentence[]
---@return string
function evidence.premise(document, sentences)
  local parts = { document.title ~= "" and document.title or nil }
  for _, sentence in ipairs(sentences) do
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
