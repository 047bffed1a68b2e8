-- The two tasks, extract and ground: which claims each uses, and what the model is shown.

local gold_labels = require("claims.sno.gold_labels")
local lists = require("claims.lists")
local run = require("warrant.run")
local sno_text = require("claims.sno.sno_text")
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

---@type table<string, claims.Task>
tasks.all = {
  extract = {
    prompt = "{documents}\n\n"
      .. "State the main finding of these documents as a hypothesis, with its evidence, in this form:\n\n"
      .. FORM:format("the hypothesis", "supports"),
    shows_claim = false,
    uses = function(claim)
      return gold_labels.of(claim).SUPPORT and not gold_labels.of(claim).CONTRADICT or false
    end,
  },
  ground = {
    prompt = "{documents}\n\nClaim: {claim}\n\n"
      .. "Quote the evidence on this claim, and say whether it supports or refutes it, "
      .. "in this form:\n\n"
      .. FORM:format("the claim", "supports or refutes"),
    shows_claim = true,
    uses = function(claim)
      return next(gold_labels.of(claim)) ~= nil
    end,
  },
}

---The documents that the model is given: those cited, then any others with evidence. An unknown id is an error.
---@param claim claims.Claim
---@param corpus claims.Corpus
---@return claims.Document[]
function tasks.documents(claim, corpus)
  return lists.map(lists.distinct(claim.cited, gold_labels.document_ids(claim)), function(id)
    return corpus.by_id[id]
      or error(("%s: the claim names document %s, which is not in %s"):format(claim.place, id, corpus.path), 0)
  end)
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
    local body = sno_text.one_line(table.concat(document.sentences, " ")):gsub("  +", " ")
    shown[position] = ("Document %s: "):format(document.id) .. sno_text.one_line(document.title) .. "\n" .. body
  end
  return substitute(template, { documents = table.concat(shown, "\n\n"), claim = sno_text.one_line(claim.text) })
end

return tasks
