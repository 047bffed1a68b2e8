---Checks whether sources support a text, sentence by sentence. Every command of the claims pipeline judges support
---through this module.
---
---```lua
---local grounding = require("warrant.grounding")
---local source = "The bridge opened in 1932. It is 503 metres long."
---for _, sentence in ipairs(grounding.check("In short:\nThe bridge opened in 1952.", source)) do
---  print(sentence.status, sentence.text, sentence.quote)
---end
---```
---
---Its policy is in modules that you can edit: `claims.statements` says what is checked, `claims.sources` how sources
---are read, `claims.evidence` what the judge sees, `claims.verdict` what its probabilities mean, and `claims.quotes`
---what is quoted.

local documents = require("claims.sources")
local evidence = require("claims.evidence")
local json = require("warrant.json")
local judges = require("claims.judge")
local lists = require("claims.lists")
local models = require("warrant.models")
local quotes = require("claims.quotes")
local statements = require("claims.statements")
local task = require("warrant.task")
local text = require("warrant.text")
local verdict = require("claims.verdict")

local grounding = {}

---The embedder that finds evidence, unless another is given.
grounding.embedder = "sentence-transformers/all-MiniLM-L6-v2"

---@class warrant.GroundingOptions
---@field judge? string|warrant.Nli What `grounding.judge` takes or returns. Defaults to the workspace's checker.
---@field embedder? warrant.Embedder|false With false there is no search: the judge sees all sentences.
---@field sentences? integer The judge sees just this many of the most similar sentences, or all for 0.
---@field thresholds? claims.Levels The lowest probabilities for a label. They default to the judge's.
---@field question? string What the text answers, with which a very short answer is checked.
---@field whole? boolean Check the text as one claim, as it is written.

local OPTIONS = { "judge", "embedder", "sentences", "thresholds", "question", "whole" }
local IS_OPTION = lists.set(OPTIONS)
local STATUSES = { SUPPORT = "supported", CONTRADICT = "contradicted" }

---What `grounding.check` found for one sentence. Positions count characters from 0.
---@class warrant.Grounded: warrant.Span
---@field end integer The position after its last character.
---@field status "supported"|"contradicted"|"unsupported"|"skipped" A sentence that asserts nothing is skipped, and has
---none of the fields below.
---@field claim? string The sentence as it was judged, such as with a name in place of "she".
---@field probability? number That the sources support it. It is calibrated if the judge is a checker.
---@field contradiction? number That they contradict it. Nil with a two-label judge.
---@field quote? string The sentence of the sources that bears most on it. Nil if they have no text.
---@field source? string The id of the quote's source, or else its position.

---Opens a judge by its name: a checker's folder, which `warrant claims tune` makes, an NLI or two-label model as for
---`models.nli`, or a language model's spec. With no name it is the workspace's checker.
---@param name? string
---@return warrant.Nli
function grounding.judge(name)
  return judges.open(name)
end

---@param options warrant.GroundingOptions
---@return warrant.Nli
local function judge_of(options)
  local judge = options.judge
  return (judge == nil or type(judge) == "string") and judges.open(judge) or judge --[[@as warrant.Nli]]
end

---The sentences of a document that the judge is to see for a claim.
---@param claim string
---@param document claims.Document
---@param options? warrant.GroundingOptions
---@return claims.Sentence[] sentences
---@return integer[] truncated Those that were too long for the embedder.
function grounding.evidence(claim, document, options)
  options = options or {}
  if options.embedder == false then
    local all = {}
    for position, content in ipairs(document.sentences) do
      all[#all + 1] = content ~= "" and { index = position - 1, text = content, similarity = 0 } or nil
    end
    return all, {}
  end
  -- It is cheap, and in f32 the same sentences are chosen under every `--precision`.
  local embedder = options.embedder or models.embedder(grounding.embedder, { precision = "f32" })
  local chosen, truncated, others =
    evidence.select(claim, document, embedder, options.sentences or evidence.sentence_count)
  return others and not options.sentences and evidence.complete(claim, document, chosen, others) or chosen, truncated
end

---What one document says of one claim, with all the details.
---@param claim string
---@param document claims.Document
---@param options? warrant.GroundingOptions
---@param in_text? boolean The claim is a sentence of a longer text, for which there is a threshold of its own.
---@return claims.Finding
function grounding.read(claim, document, options, in_text)
  options = options or {}
  ---@type claims.Finding
  local finding =
    { doc_id = document.id, title = document.title, file = document.file, windows = 0, seen = {}, quotes = {} }
  local judge, sentences, truncated = judge_of(options), grounding.evidence(claim, document, options)
  finding.truncated_in_ranking = #truncated > 0 and truncated or nil
  if #sentences == 0 then
    return finding
  end
  for _, sentence in ipairs(sentences) do
    finding.similarity = math.max(finding.similarity or -1, sentence.similarity)
  end
  local windows = evidence.score(claim, document, sentences, judge)
  local deciding = verdict.deciding_window(windows)
  local scores = deciding.scores
  finding.entailment, finding.neutral, finding.contradiction = scores.entailment, scores.neutral, scores.contradiction
  local least = options.thresholds or judges.thresholds(judge)
  least = in_text and least.in_text and { support = least.in_text, contradict = least.contradict } or least
  finding.label = verdict.label(finding, least)
  finding.windows, finding.seen = #windows, lists.pluck(deciding.sentences, "index")
  finding.quotes = quotes.choose(claim, document, deciding.sentences)
  for _, quote in ipairs(document.places and finding.quotes or {}) do
    local place = assert(document.places)[quote.index + 1]
    quote.page, quote.line = place.page, place.line
  end
  for _, window in ipairs(windows) do
    finding.truncated = finding.truncated or window.scores.truncated
  end
  return finding
end

---Reads sources as one document. A source is a text, which may be Markdown or JSON, a table with `text` and perhaps
---`id` and `title`, a `claims.Document`, or any other table, which is read as JSON.
---@param sources any One source, or a list of them.
---@return claims.Pool
function grounding.document(sources)
  local all = {}
  for position, source in ipairs(json.type(sources) == "array" and sources or { sources }) do
    all[position] = documents.document(source, position)
  end
  return documents.pool(all)
end

---Checks each sentence, list item and table row of a text against all the sources together.
---@param content string
---@param sources any As for `grounding.document`.
---@param options? warrant.GroundingOptions
---@return warrant.Grounded[]
function grounding.check(content, sources, options)
  options = options or {}
  if type(content) ~= "string" or sources == nil then
    error("grounding.check takes a text, and then its sources", 2)
  end
  for name in pairs(options) do
    local meant = not IS_OPTION[name] and (text.near_miss(tostring(name), OPTIONS) or table.concat(OPTIONS, "', '"))
    if meant then
      error(("grounding.check has no option '%s'; did you mean '%s'?"):format(name, meant), 2)
    end
  end
  local pool = grounding.document(sources)
  local all = options.whole and { { text = content, claim = content, start = 0, length = text.length(content) } }
    or statements.of(content, options.question)
  return task.map(all, function(statement)
    local sentence = statement --[[@as warrant.Grounded]]
    sentence["end"], sentence.status = sentence.start + sentence.length, "skipped"
    if sentence.claim then
      local finding = grounding.read(sentence.claim, pool, options, not options.whole)
      local quote = finding.quotes[1]
      sentence.status = STATUSES[finding.label] or "unsupported"
      sentence.probability, sentence.contradiction = finding.entailment or 0, finding.contradiction
      sentence.quote = quote and quote.text
      sentence.source = quote and (pool.owners and pool.owners[quote.index + 1].document or pool).id
    end
    return sentence
  end)
end

return grounding
