---How much each token of a training row counts in the loss. The tokens of the prompt count nothing. A row's completion
---is an SNO: a structured argument with a hypothesis, evidence and relations.

local draws = require("claims.train.draws")
local validate = require("warrant.validate")

local weights = {
  hypothesis = 5,
  evidence = 2,
  relation = 1,
  ---The first token of the first RELATION line, which ends the evidence. The model chooses there between it and another
  ---CLAIM. If it weighed less than the start of a CLAIM, a greedy model would learn never to stop.
  evidence_end = 5,
  ---Lines that are not part of the SNO, such as reasoning before it.
  other = 1,
  end_token = 1,
  ---How many copies of each row are made with a wrong document id, which the model learns to avoid. Locally they cost
  ---nothing. On Tinker, the hosted training service, each is two more passes over the row.
  corruptions = 1,
}

local ALPHABETS = { "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ" }

---The position of a cited id, in bytes of the completion.
---@class claims.Citation
---@field id string
---@field first integer
---@field last integer

---@param completion string
---@return number[] by_byte, claims.Citation[] citations, integer? relations_start
local function read(completion)
  local sno, of_line, cited = validate.sno(completion), {}, {}
  for _, claim in ipairs(sno.claims) do
    of_line[claim.line] = claim.id == "c1" and weights.hypothesis or weights.evidence
    cited[claim.line] = claim.document
  end
  for _, relation in ipairs(sno.relations) do
    of_line[relation.line] = weights.relation
  end
  local by_byte, citations, number, relations_start = {}, {}, 0, nil
  for line in completion:gmatch("[^\n]*\n?") do
    number = number + 1
    relations_start = number == (sno.relations[1] or {}).line and #by_byte + 1 or relations_start
    local _, keyword_end = line:lower():find("%(.-doc%a*")
    local first = cited[number] and line:find(cited[number], (keyword_end or 0) + 1, true)
    if first then
      first = #by_byte + first
      table.insert(citations, { id = cited[number], first = first, last = first + #cited[number] - 1 })
    end
    for _ = 1, #line do
      table.insert(by_byte, of_line[number] or weights.other)
    end
  end
  return by_byte, citations, relations_start
end

---@param character string
---@return string
local function alphabet_of(character)
  for _, alphabet in ipairs(ALPHABETS) do
    if alphabet:find(character, 1, true) then
      return alphabet
    end
  end
  return ""
end

---The ids that differ from this one by one character, and that no given document has or begins with.
---@param id string
---@param given string[]
---@return string[]
local function near_misses(id, given)
  local misses = {}
  for place = 1, #id do
    for character in alphabet_of(id:sub(place, place)):gmatch(".") do
      local start, is_taken = id:sub(1, place - 1) .. character, false
      for _, other in ipairs(given) do
        is_taken = is_taken or other:sub(1, place) == start
      end
      misses[#misses + 1] = not is_taken and start .. id:sub(place + 1) or nil
    end
  end
  return misses
end

---A corrupted row, cut after the first token at which the wrong id differs from the right one. Only that token counts.
---@param wrong integer[]
---@param right integer[]
---@param weight number
---@return warrant.Datum
local function up_to_divergence(wrong, right, weight)
  local datum = { tokens = {}, weights = {}, unlikely = true }
  for position, token in ipairs(wrong) do
    datum.tokens[position], datum.weights[position] = token, token == right[position] and 0 or weight
    if token ~= right[position] then
      break
    end
  end
  return datum
end

---Returns the tokens and weights of a row, followed by those of its corrupted copies.
---@param trainer warrant.Trainer
---@param row claims.TrainingRow
---@param citation_weight number Added to each token of a cited id. It is also the weight of each corrupted copy.
---@param epoch integer
---@return warrant.Datum[]
function weights.data(trainer, row, citation_weight, epoch)
  local example = trainer:encode(row.prompt, row.completion)
  local by_byte, citations, relations_start = read(row.completion)
  for _, citation in ipairs(citations) do
    for byte = citation.first, citation.last do
      by_byte[byte] = by_byte[byte] + citation_weight
    end
  end
  local own, read_bytes = {}, 0
  for position, piece in ipairs(example.texts) do
    if position <= example.prompt_tokens then
      own[position] = 0
    elseif position == #example.texts then
      own[position] = weights.end_token
    else
      -- A token has the weight of its last byte, since it begins with the space before its word.
      local ends_evidence = relations_start and read_bytes < relations_start and read_bytes + #piece >= relations_start
      read_bytes = read_bytes + #piece
      own[position] = ends_evidence and weights.evidence_end or by_byte[math.max(read_bytes, 1)]
    end
  end
  local data = { { tokens = example.tokens, weights = own } }
  for number = 1, citation_weight > 0 and weights.corruptions or 0 do
    local purpose = ("corruption %d of row %d in epoch %d"):format(number, row.number, epoch)
    local citation = draws.one(citations, purpose)
    local wrong_id = citation and draws.one(near_misses(citation.id, row.given), "id of " .. purpose)
    if citation and wrong_id then
      local wrong = trainer:encode(row.prompt, row.completion:sub(1, citation.first - 1) .. wrong_id)
      table.insert(data, up_to_divergence(wrong.tokens, example.tokens, citation_weight))
    end
  end
  return data
end

return weights
