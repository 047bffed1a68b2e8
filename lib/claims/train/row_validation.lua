-- Finds what is wrong with one training row.

local entailment = require("claims.sno.entailment")
local evidence = require("claims.evidence")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local lists = require("claims.lists")
local misquotes = require("claims.sno.misquotes")
local quoting = require("claims.quoting")
local records = require("warrant.records")
local row_fields = require("claims.datasets.row_fields")
local run = require("warrant.run")
local text = require("warrant.text")
local validate = require("warrant.validate")

local row_validation = {}

---A rewording says the reverse of its source if P(contradiction) reaches this, and is above P(entailment).
local CONTRADICTED = 0.1

---What validation needs of a gold claim. FEVER has too many to hold whole.
---@class claims.GoldClaim
---@field text string
---@field labels table<string, "SUPPORT"|"CONTRADICT"> By document.

---@param paths string[] Claims files.
---@return table<string, claims.GoldClaim>
function row_validation.gold_claims(paths)
  local by_id = {}
  for _, path in ipairs(paths) do
    for claim, position in inputs.each_claim(path) do
      local key, labels = row_fields.id(claim.id or position, claim.place), {}
      for id, gold in pairs(claim.gold or {}) do
        labels[id] = gold.label
      end
      if by_id[key] and by_id[key].text ~= claim.text then
        run.stop(("%s: another claim has the id %s"):format(claim.place, key))
      end
      by_id[key] = { text = claim.text, labels = labels }
    end
  end
  return by_id
end

---What rows are checked against. What is absent is not checked.
---@class claims.ValidationSources
---@field claims? table<string, claims.GoldClaim> By id.
---@field corpus? claims.Corpus
---@field embedder? warrant.Embedder With it, evidence may reword a sentence of its document.
---@field threshold? number The least cosine for that.
---@field nli? warrant.Nli Comes with the embedder, since a sentence and its reverse have nearly one embedding.

---Takes a format and its values, as `string.format` does.
---@alias claims.AddProblem fun(kind: string, form: string, ...: any)

---@param part claims.QuotePiece
---@param document claims.Document
---@param sources claims.ValidationSources
---@return string? fault Completes "the evidence ...".
local function evidence_problem(part, document, sources)
  local nearest = {}
  if not part.is_quoted then
    nearest = sources.embedder and evidence.select(part.text, document, sources.embedder, 1) or {}
    if not (nearest[1] and nearest[1].similarity >= sources.threshold) then
      local how_near = nearest[1] and (" (the nearest sentence has the cosine %.2f)"):format(nearest[1].similarity)
      return ("is not in document %s%s"):format(document.id, how_near or "")
    end
  end
  local how = misquotes.find(part, document, nearest, sources.nli)
  if not how and nearest[1] then
    local scores = assert(entailment.by_texts(part.text, lists.pluck(nearest, "text"), sources.nli))
    local against = scores.contradiction or (1 - scores.entailment)
    local form = scores.contradiction and "contradicts it with probability %.2f"
      or "goes beyond it with probability %.2f"
    how = against >= CONTRADICTED and against > scores.entailment and form:format(against) or nil
  end
  return how and ("misstates document %s, as it %s"):format(document.id, how)
end

---@param sno warrant.Sno
---@param given? table<string, true> The documents in the prompt.
---@param sources claims.ValidationSources
---@param add_problem claims.AddProblem
local function check_evidence(sno, given, sources, add_problem)
  local related = {}
  for _, relation in ipairs(sno.relations) do
    related[relation.from], related[relation.to] = true, true
  end
  for _, piece in ipairs(sno.claims) do
    local document = sources.corpus and sources.corpus.by_id[piece.document]
    if piece.id ~= "c1" and not related[piece.id] then
      add_problem("relation", "%s has no relation", piece.id)
    end
    if not piece.document and piece.id ~= "c1" then
      add_problem("citation", "%s cites no document", piece.id)
    elseif piece.document and given and not given[piece.document] then
      add_problem("citation", "%s cites document %s, which is not in metadata.doc_ids", piece.id, piece.document)
    elseif piece.document and sources.corpus and not document then
      add_problem("citation", "%s cites document %s, which is not in the corpus", piece.id, piece.document)
    elseif document and piece.id ~= "c1" then
      for _, part in ipairs(quoting.pieces(piece.text, document)) do
        local fault = evidence_problem(part, document, sources)
        if fault then
          add_problem("evidence", "%s %s: %s", piece.id, fault, part.text)
        end
      end
    end
  end
  if sno.hypothesis and #sno.claims == 1 then
    add_problem("evidence", "there is no evidence")
  end
end

---@param sno warrant.Sno
---@param claim claims.GoldClaim
---@param add_problem claims.AddProblem
local function check_against_gold(sno, claim, add_problem)
  if sno.hypothesis and text.normalize(sno.hypothesis) ~= text.normalize(claim.text) then
    add_problem("hypothesis", "c1 is not the gold claim, which is: %s", claim.text)
  end
  local pieces = lists.by_id(sno.claims)
  for _, relation in ipairs(sno.relations) do
    local gold = relation.to == "c1" and claim.labels[pieces[relation.from].document]
    if gold and relation.label ~= (gold == "SUPPORT" and "supports" or "refutes") then
      add_problem("relation", "%s %s c1, and its document is labelled %s", relation.from, relation.label, gold)
    end
  end
end

---@param metadata table
---@param prompt string
---@param add_problem claims.AddProblem
---@return table<string, true>? given
local function given_documents(metadata, prompt, add_problem)
  if json.type(metadata.doc_ids) ~= "array" then
    return nil
  end
  local given = {}
  for _, id in ipairs(metadata.doc_ids) do
    local key = records.id(id)
    if not key or not prompt:find(key, 1, true) then
      add_problem("row", "metadata.doc_ids has %s, which the prompt does not name", json.encode(id))
    end
    given[key or ""] = true
  end
  return given
end

---@param row table
---@param sources claims.ValidationSources
---@return { kind: string, message: string }[]
function row_validation.problems(row, sources)
  local problems = {}
  ---@type claims.AddProblem
  local function add_problem(kind, form, ...)
    table.insert(problems, { kind = kind, message = form:format(...) })
  end
  for _, name in ipairs({ "prompt", "completion" }) do
    if type(row[name]) ~= "string" or text.trim(row[name]) == "" then
      add_problem("row", "the row has no text in '%s'", name)
      return problems
    end
  end
  local sno, metadata = validate.sno(row.completion), json.type(row.metadata) == "object" and row.metadata or {}
  for _, fault in ipairs(sno.errors) do
    local where = fault.line and ("line %d of the completion: "):format(fault.line) or ""
    add_problem("schema", "%s%s", where, fault.message)
  end
  check_evidence(sno, given_documents(metadata, row.prompt, add_problem), sources, add_problem)
  local claim = sources.claims and sources.claims[records.id(metadata.claim_id)]
  if claim then
    check_against_gold(sno, claim, add_problem)
  elseif sources.claims then
    add_problem("hypothesis", "metadata.claim_id is %s, which is no gold claim", json.encode(metadata.claim_id))
  end
  return problems
end

return row_validation
