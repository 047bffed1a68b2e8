-- Makes training rows from labelled claims, for `claims setup`.

local fs = require("warrant.fs")
local gold_labels = require("claims.sno.gold_labels")
local inputs = require("claims.datasets.inputs")
local jsonl = require("warrant.jsonl")
local sno_text = require("claims.sno.sno_text")
local tasks = require("claims.sno.tasks")

local build_rows = {}

---@param claim claims.Claim
---@param corpus claims.Corpus
---@param task string
---@param dataset claims.Dataset
---@return table
local function row_of(claim, corpus, task, dataset)
  local documents, ids = tasks.documents(claim, corpus), {}
  for position, document in ipairs(documents) do
    ids[position] = document.id:find("^[1-9]%d*$") and math.tointeger(tonumber(document.id)) or document.id
  end
  return {
    prompt = tasks.prompt(tasks.all[task].prompt, claim, documents),
    completion = sno_text.from_evidence(claim.text, gold_labels.evidence(claim, corpus)),
    metadata = { source = dataset.name, claim_id = claim.id, doc_ids = ids, license = dataset.license, task = task },
  }
end

---A split with no labels gets no file.
---@param claims_path string
---@param corpus claims.Corpus
---@param path string
---@param task string
---@param dataset claims.Dataset
---@return integer claims, integer rows
function build_rows.write(claims_path, corpus, path, task, dataset)
  local next_claim, claims = inputs.each_claim(claims_path), 0
  local rows = jsonl.write(path, function()
    for claim, position in next_claim do
      claim.id, claims = claim.id or position, position
      if tasks.all[task].uses(claim) then
        return row_of(claim, corpus, task, dataset)
      end
    end
  end)
  if rows == 0 then
    fs.remove(path)
  end
  return claims, rows
end

return build_rows
