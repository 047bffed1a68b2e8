-- Writes the files that train the shipped checker, calibrate it, and fit the antagonist's thresholds for it.

local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local jsonl = require("warrant.jsonl")
local lists = require("claims.lists")
local numbers = require("claims.numbers")
local record_pair = require("records")
local text = require("warrant.text")

---The share of SciFact's abstracts that do not train, and so can calibrate.
local HELD_BACK = 0.2

local MARKS = { ["+"] = "supported", ["-"] = "not_enough_info", ["!"] = "contradicted" }
local GOLD = { SUPPORT = "supported", CONTRADICT = "contradicted" }

---@param key any
---@return number # From 0 to 1, and the same on every machine.
local function lot(key)
  return tonumber(text.digest(tostring(key)):sub(1, 8), 16) / 2 ^ 32
end

---@param document claims.Document
---@return table
local function as_source(document)
  return { id = document.id, title = document.title, sentences = document.sentences }
end

---A sentence of an abstract supports itself, and contradicts itself with one number changed.
---@param document claims.Document
---@param rows table[]
local function add_copies(document, rows)
  local sentence = document.sentences[math.random(#document.sentences)]
  local number = numbers.find(sentence)[1]
  table.insert(rows, { claim = sentence, source = as_source(document), label = "supported" })
  if number and number.value == math.floor(number.value) then
    local other = ("%d"):format(number.value * 2 + math.random(7))
    local changed = sentence:sub(1, number.first - 1) .. other .. sentence:sub(number.first + #number.written)
    table.insert(rows, { claim = changed, source = as_source(document), label = "contradicted" })
  end
end

---@param folder string
---@param training table[]
---@param calibrating table[]
local function add_scifact(folder, training, calibrating)
  local corpus = inputs.corpus(folder .. "/corpus.jsonl")
  for _, claim in ipairs(inputs.claims(folder .. "/claims_train.jsonl")) do
    for _, id in ipairs(claim.cited) do
      local document, gold, trains = corpus.by_id[id], assert(claim.gold)[id], lot(id) >= HELD_BACK
      local label = gold and GOLD[gold.label] or "not_enough_info"
      table.insert(
        trains and training or calibrating,
        { claim = claim.text, source = as_source(document), label = label, set = "scifact" }
      )
      -- The antagonist asks what a quote alone says of a claim.
      if trains and gold then
        local quoted = lists.map(gold.rationales[1], function(index)
          return document.sentences[index + 1]
        end)
        table.insert(training, { claim = claim.text, source = table.concat(quoted, " "), label = label })
      elseif trains and math.random() < 0.3 then
        local sentence = document.sentences[math.random(#document.sentences)]
        table.insert(training, { claim = claim.text, source = sentence, label = label })
      end
      if trains and math.random() < 0.1 then
        add_copies(document, training)
      end
    end
  end
end

---The thousands of a document's id tell the paper that its sentences are from.
---@param folder string
---@param training table[]
---@param calibrating table[]
local function add_citations(folder, training, calibrating)
  local corpus = inputs.corpus(folder .. "/corpus.jsonl")
  for row in jsonl.rows(folder .. "/claims_train.jsonl") do
    local id = row.cited_doc_ids[1]
    local own =
      { claim = row.claim, source = as_source(corpus.by_id[tostring(id)]), label = row.label, set = "citations" }
    own.source_id = "paper " .. id // 1000
    if lot(own.source_id) < 0.15 then
      table.insert(calibrating, own)
    elseif row.label ~= "ACCURATE" or lot(row.id) < 0.75 then
      -- The verdict should not hang on this data set's own marks.
      own.claim = lot(row.claim) < 0.25 and row.claim:gsub("<|[%l_]+|>", ("%d"):format(math.random(40))) or row.claim
      table.insert(training, own)
    end
  end
end

---@param path string
---@param training table[]
local function add_written(path, training)
  local source
  for mark, line in ("\n" .. fs.read(path)):gmatch("\n([>+!-]) ([^\n]*)") do
    source = mark == ">" and line:gsub(" / ", "\n") or source
    training[#training + 1] = MARKS[mark] and { claim = line, source = source, label = MARKS[mark], weight = 1.5 }
  end
end

---Only the halves of WiCE and RAGTruth that choose, and only for the calibration.
---@param data string
---@param calibrating table[]
local function add_choosing_halves(data, calibrating)
  local corpus = inputs.corpus(data .. "/wice/corpus.jsonl")
  for row in jsonl.rows(data .. "/wice/claims_dev.jsonl") do
    local id = row.cited_doc_ids[1]
    calibrating[#calibrating + 1] = lot(id) < 0.5
        and { claim = row.claim, source = as_source(corpus.by_id[id]), label = row.label, set = "wice", weight = 1.5 }
      or nil
  end
  for row in jsonl.rows(data .. "/ragtruth/dev.jsonl") do
    row.set, row.weight = "ragtruth", 0.3
    calibrating[#calibrating + 1] = lot(row.source_id) < 0.5 and lot(row.id) < 0.35 and row or nil
  end
end

return {
  about = "Write the data that trains and calibrates the shipped checker",
  flags = {
    data = { required = true, help = "The folder with the unpacked data sets" },
    written = { required = true, help = "The folder with the sentences that were written for training" },
  },
  main = function(flags)
    local training, calibrating = {}, {}
    add_scifact(flags.data .. "/scifact", training, calibrating)
    add_citations(flags.data .. "/citation-integrity", training, calibrating)
    for row in jsonl.rows(flags.data .. "/factcg/train.jsonl") do
      row.source_id = text.digest(row.hypothesis)
      training[#training + 1] = lot(row.hypothesis) < 0.5 and row or nil
    end
    for _, name in ipairs({ "answers", "articles", "reviews" }) do
      add_written(("%s/%s.txt"):format(flags.written, name), training)
    end
    for _ = 1, 700 do
      table.insert(training, record_pair())
    end
    add_choosing_halves(flags.data, calibrating)
    local unseen = lists.filter(jsonl.read(flags.data .. "/scifact/claims_train.jsonl"), function(claim)
      return not lists.find(claim.cited_doc_ids, function(id)
        return lot(id) >= HELD_BACK
      end)
    end)
    jsonl.write("antagonist.jsonl", unseen)
    return {
      training = jsonl.write("training.jsonl", training),
      calibrating = jsonl.write("calibrating.jsonl", calibrating),
    }
  end,
}
