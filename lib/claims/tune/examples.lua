-- Reads labelled claims and answers as examples, and splits them so that no document is in two parts.

local answers = require("claims.datasets.answers")
local evidence_labels = require("claims.datasets.evidence_labels")
local grounding = require("warrant.grounding")
local inputs = require("claims.datasets.inputs")
local intake = require("warrant.intake")
local lists = require("claims.lists")
local row_fields = require("claims.datasets.row_fields")
local run = require("warrant.run")
local sources = require("claims.sources")
local statements = require("claims.statements")
local support_labels = require("claims.datasets.support_labels")
local text = require("warrant.text")

local examples = {}

---@class claims.TuningExample
---@field claim string
---@field document claims.Document
---@field label claims.Label
---@field in_text boolean It is a sentence of an answer, and no claim that stands alone.
---@field weight number
---@field place string
---@field keys string[] Examples that share one stay together.
---@field group? string
---@field premise? string

local HEADERS = { "claim", "hypothesis", "statement", "text", table.unpack(answers.names.answer) }
local CONTEXTS = { "document", "doc", table.unpack(answers.names.contexts) }
local GOLD = { SUPPORT = "supported", CONTRADICT = "contradicted" }

---Passages that share a sentence of this length are from one document. A shorter one may be boilerplate.
local TELLING_BYTES = 100

local expect = row_fields.expect

---@param document claims.Document|claims.Pool
---@return string[]
local function keys_of(document)
  local keys, parts = {}, document.owners and lists.distinct(lists.pluck(document.owners, "document")) or { document }
  for _, part in ipairs(parts) do
    table.insert(keys, text.digest(table.concat(part.sentences, "\n")))
    for _, sentence in ipairs(part.sentences) do
      keys[#keys + 1] = #sentence >= TELLING_BYTES and text.digest(sentence) or nil
    end
  end
  return keys
end

---@alias claims.AddExample fun(claim: string, document: claims.Document, label: claims.Label, in_text?: boolean)

---@param answer claims.Answer
---@param add claims.AddExample
local function of_answer(answer, add)
  expect(answer.gold or answer.label, answer.place, "the answer has neither spans in 'unsupported' nor a 'label'")
  local document = grounding.document(answer.contexts)
  if answer.answer == "" or not answer.gold and answer.label ~= "supported" then
    -- Nobody has said which sentence is at fault.
    return add(answer.answer, document, answer.label or "unsupported")
  end
  for _, statement in ipairs(statements.of(answer.answer, answer.question)) do
    if statement.claim then
      add(statement.claim, document, answers.label_of(statement, answer.gold or {}), true)
    end
  end
end

---@param fields table
---@param place string
---@param corpus? claims.Corpus
---@param add claims.AddExample
local function of_claim(fields, place, corpus, add)
  local contexts, stated = answers.field(fields, CONTEXTS), answers.field(fields, { "label", "supported" })
  if type(fields.evidence) == "string" then
    contexts, fields.evidence = contexts or fields.evidence, nil
  end
  fields.claim = fields.claim or fields.hypothesis
  local claim, label = inputs.claim(fields, place), support_labels.read(stated, place)
  expect(label or claim.gold, place, "the claim has no 'label'")
  if label and contexts and #claim.cited == 0 then
    return add(claim.text, grounding.document(answers.contexts(contexts, place)), label)
  end
  expect(#claim.cited > 0, place, "the claim has neither a 'source' nor 'cited_doc_ids'")
  expect(corpus, place, "the claim cites documents, so give their file with --corpus")
  local cited = lists.map(claim.cited, function(id)
    local document = assert(corpus).by_id[id]
    expect(document, place, ("the claim cites document %s, which is not in %s"):format(id, assert(corpus).path))
    return document
  end)
  if label then
    return add(claim.text, sources.pool(cited), label)
  end
  local gold = evidence_labels.gold(fields.evidence, place)
  for _, document in ipairs(cited) do
    add(claim.text, document, gold[document.id] and GOLD[gold[document.id].label] or "not_enough_info")
  end
end

---@param path string
---@param corpus? claims.Corpus
---@return claims.TuningExample[]
function examples.read(path, corpus)
  local all, known_keys, empty = {}, {}, 0
  for row, line in intake.rows(path, HEADERS) do
    local fields, place = row_fields.without_nulls(row), path .. ":" .. line
    local weight = intake.number(fields.weight, place, "weight") or 1
    expect(weight > 0 and weight < math.huge, place, "a weight must be above 0")
    ---@type claims.AddExample
    local function add(claim, document, label, in_text)
      known_keys[document] = known_keys[document] or keys_of(document)
      local keys = table.move(known_keys[document], 1, #known_keys[document], 1, {})
      local named = answers.field(fields, { "source_id", "doc_id", "document_id" })
      keys[#keys + 1] = named and "source " .. row_fields.id(named, place)
      local has_text = table.concat(document.sentences):find("%S") and claim:find("%S")
      all[#all + 1] = has_text
        and {
          claim = claim,
          in_text = in_text == true,
          document = document,
          label = label,
          weight = weight,
          place = place,
          keys = keys,
        }
      empty = empty + (has_text and 0 or 1)
    end
    if answers.field(fields, answers.names.answer) ~= nil then
      of_answer(answers.of_row(fields, place), add)
    elseif fields.contexts ~= nil and not (fields.claim or fields.hypothesis or fields.statement or fields.text) then
      empty = empty + 1
    else
      of_claim(fields, place, corpus, add)
    end
  end
  if empty > 0 then
    run.warn(("%d examples are left out, because they or their sources have no text"):format(empty))
  end
  return all
end

---Gives each example the `group` of all that it shares a document with, directly or through others.
---@param all claims.TuningExample[]
local function join_groups(all)
  local parents = {}
  ---@param key string
  ---@return string
  local function root_of(key)
    while parents[key] do
      parents[key], key = parents[parents[key]] or parents[key], parents[key]
    end
    return key
  end
  for _, example in ipairs(all) do
    for _, key in ipairs(example.keys) do
      local first, second = root_of(key), root_of(example.keys[1])
      if first ~= second then
        parents[first < second and second or first] = first < second and first or second
      end
    end
  end
  for _, example in ipairs(all) do
    example.group = text.digest(run.seed() .. root_of(example.keys[1])):sub(1, 16)
  end
end

---Fills each part with whole groups, in an order that depends on the seed and not on the file. The last has the rest.
---@param all claims.TuningExample[]
---@param shares number[]
---@return claims.TuningExample[] ...
function examples.split(all, shares)
  join_groups(all)
  local by_group, names, parts = {}, lists.distinct(lists.pluck(all, "group")), {}
  for _, example in ipairs(all) do
    by_group[example.group] = by_group[example.group] or {}
    table.insert(by_group[example.group], example)
  end
  table.sort(names)
  for position = 1, #shares + 1 do
    parts[position] = {}
  end
  for _, name in ipairs(names) do
    local group, position = by_group[name], 1
    while shares[position] and #parts[position] + #group / 2 > shares[position] * #all do
      position = position + 1
    end
    table.move(group, 1, #group, #parts[position] + 1, parts[position])
  end
  return table.unpack(parts)
end

return examples
