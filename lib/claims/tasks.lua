---The two tasks: which claims each uses, what the model is shown, and the answer that it should give.

local run = require("warrant.run")
local substitute = require("warrant.template").substitute

local tasks = {}

local FORM = [[
CLAIM[c1]: %s
CLAIM[c2] (Document ID): a sentence of evidence, quoted from that document
RELATION: c2 %s c1

Add a CLAIM and a RELATION for each further piece of evidence.]]

---@class claims.Task
---@field prompt string With `{documents}`, and `{claim}` if the model may see it.
---@field shows_claim boolean
---@field uses fun(claim: claims.Claim): boolean

---The labels that people gave a claim's documents.
---@param claim claims.Claim
---@return table<string, true>
function tasks.labels(claim)
  local found = {}
  for _, gold in pairs(claim.gold or {}) do
    found[gold.label] = true
  end
  return found
end

---@type table<string, claims.Task>
tasks.all = {
  extract = {
    prompt = "{documents}\n\n"
      .. "State the main finding of these documents as a hypothesis, with its evidence, in this form:\n\n"
      .. FORM:format("the hypothesis", "supports"),
    shows_claim = false,
    uses = function(claim)
      return tasks.labels(claim).SUPPORT and not tasks.labels(claim).CONTRADICT or false
    end,
  },
  ground = {
    prompt = "{documents}\n\nClaim: {claim}\n\n"
      .. "Quote the evidence on this claim, and say whether it supports or refutes it, "
      .. "in this form:\n\n"
      .. FORM:format("the claim", "supports or refutes"),
    shows_claim = true,
    uses = function(claim)
      return next(tasks.labels(claim)) ~= nil
    end,
  },
}

---An SNO has one claim on a line.
---@param content string
---@return string
local function one_line(content)
  return (content:gsub("[ \t]*[\r\n][ \t\r\n]*", " "))
end

---@param claim claims.Claim
---@return string[]
function tasks.gold_ids(claim)
  local ids = {}
  for id in pairs(claim.gold or {}) do
    table.insert(ids, id)
  end
  table.sort(ids)
  return ids
end

---The documents that the model is given: those cited, then any others with evidence. An unknown id is an error.
---@param claim claims.Claim
---@param corpus claims.Corpus
---@return claims.Document[]
function tasks.documents(claim, corpus)
  local found, seen = {}, {}
  for _, ids in ipairs({ claim.cited, tasks.gold_ids(claim) }) do
    for _, id in ipairs(ids) do
      if not corpus.by_id[id] then
        error(("%s: the claim names document %s, which is not in %s"):format(claim.place, id, corpus.path), 0)
      end
      found[#found + 1], seen[id] = not seen[id] and corpus.by_id[id] or nil, true
    end
  end
  return found
end

---Stops the run if a template has a mistyped placeholder, or would leave out the documents or give away the answer.
---@param template string
---@param name string Of the task.
---@param place string
function tasks.check_template(template, name, place)
  local is_filled, filled = pcall(substitute, template, { documents = "\1", claim = "\2" })
  local has_claim = is_filled and filled:find("\2") ~= nil
  if not is_filled then
    run.stop(("%s: %s"):format(place, filled))
  elseif not filled:find("\1") then
    run.stop(place .. ": a prompt needs {documents}")
  elseif has_claim ~= tasks.all[name].shows_claim then
    run.stop(("%s: a prompt for the task %s %s {claim}"):format(place, name, has_claim and "must not have" or "needs"))
  end
end

---@param template string
---@param claim claims.Claim
---@param documents claims.Document[]
---@return string
function tasks.prompt(template, claim, documents)
  local shown = {}
  for position, document in ipairs(documents) do
    local body = one_line(table.concat(document.sentences, " ")):gsub("  +", " ")
    shown[position] = ("Document %s: "):format(document.id) .. one_line(document.title) .. "\n" .. body
  end
  return substitute(template, { documents = table.concat(shown, "\n\n"), claim = one_line(claim.text) })
end

---@class claims.Evidence
---@field document string
---@field text string
---@field label "supports"|"refutes"

---Each distinct rationale that people marked, as a piece of evidence.
---@param claim claims.Claim
---@param corpus claims.Corpus
---@return claims.Evidence[]
function tasks.gold_evidence(claim, corpus)
  local pieces, seen = {}, {}
  for _, id in ipairs(tasks.gold_ids(claim)) do
    local gold, document = claim.gold[id], corpus.by_id[id]
    for _, rationale in ipairs(gold.rationales) do
      local sentences = {}
      for position, index in ipairs(rationale) do
        sentences[position] = document and document.sentences[index + 1]
        if (sentences[position] or "") == "" then
          error(("%s: document %s has no sentence %d"):format(claim.place, id, index), 0)
        end
      end
      local content = one_line(table.concat(sentences, " "))
      if content ~= "" and not seen[id .. "\n" .. content] then
        seen[id .. "\n" .. content] = true
        table.insert(
          pieces,
          { document = id, text = content, label = gold.label == "SUPPORT" and "supports" or "refutes" }
        )
      end
    end
  end
  return pieces
end

---A parsed SNO as text again.
---@param sno { claims: { id: string, text: string, document?: string }[], relations: table[] }
---@return string
function tasks.written(sno)
  local lines = {}
  for position, claim in ipairs(sno.claims) do
    local citation = claim.document and (" (Document %s)"):format(claim.document) or ""
    lines[position] = ("CLAIM[%s]%s: "):format(claim.id, citation) .. one_line(claim.text)
  end
  for _, relation in ipairs(sno.relations) do
    table.insert(lines, ("RELATION: %s %s %s"):format(relation.from, relation.label, relation.to))
  end
  return table.concat(lines, "\n")
end

---The text of an SNO whose evidence all bears on its hypothesis.
---@param hypothesis string
---@param pieces claims.Evidence[]
---@return string
function tasks.sno(hypothesis, pieces)
  local claims, relations = { { id = "c1", text = hypothesis } }, {}
  for position, piece in ipairs(pieces) do
    local id = "c" .. position + 1
    claims[position + 1] = { id = id, text = piece.text, document = piece.document }
    relations[position] = { from = id, label = piece.label, to = "c1" }
  end
  return tasks.written({ claims = claims, relations = relations })
end

return tasks
