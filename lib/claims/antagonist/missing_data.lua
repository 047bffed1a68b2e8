-- Counts the completions and documents that evaluated rows lack, since a rule with nothing to read finds nothing.

local json = require("warrant.json")
local lists = require("claims.lists")
local run = require("warrant.run")
local sno_rows = require("claims.sno.sno_rows")
local validate = require("warrant.validate")

local missing_data = {}

---Whether a row has neither an SNO nor the error that explains why.
---@param row table
---@return boolean
function missing_data.lacks_completion(row)
  return type(row.completion) ~= "string" and not sno_rows.has_failed(row)
end

---The documents that a row was given. Thinker's rows do not name them, so the cited ones are used unless they may be
---invented.
---@param row table
---@return any[]
local function given_ids(row)
  if type(row.doc_ids) == "table" then
    return row.doc_ids
  end
  local is_refused = type(row.validation) == "table" and row.validation.citation_valid == false
  local has_citations = type(row.completion) == "string" and not is_refused
  return has_citations and validate.citations(validate.sno(row.completion), {}).cited_ids or {}
end

---Whether the corpus lacks a document that a row was given.
---@param row table
---@param corpus claims.Corpus
---@return boolean
function missing_data.lacks_documents(row, corpus)
  for _, id in ipairs(given_ids(row)) do
    if not corpus.by_id[tostring(id)] then
      return true
    end
  end
  return false
end

---@param items { row: table }[]
---@param corpus claims.Corpus
---@return integer documents, integer rows
local function missing_documents(items, corpus)
  local absent, present, rows = {}, {}, 0
  for _, item in ipairs(items) do
    local absent_before = #absent
    for _, id in ipairs(lists.map(given_ids(item.row), tostring)) do
      table.insert(corpus.by_id[id] and present or absent, id)
    end
    rows = rows + (#absent > absent_before and 1 or 0)
  end
  local missing = lists.distinct(absent)
  if rows > 0 and #present == 0 then
    run.stop(("%s has none of these rows' documents, such as %s; give their --corpus"):format(corpus.path, missing[1]))
  elseif rows > 0 then
    local form = "%s lacks %d of the documents, such as %s, so %d of %d rows cannot be fully checked"
    run.warn(form:format(corpus.path, #missing, missing[1], rows, #items))
  end
  return #missing, rows
end

---Warns of what the whole input lacks, and stops the run if the corpus has none of its documents.
---@param items { row: table }[]
---@param corpus? claims.Corpus
---@param needs_completions boolean
---@return table counts Those of documents are null with no corpus.
function missing_data.count(items, corpus, needs_completions)
  ---@type table<string, integer|lightuserdata>
  local counts = { documents = json.null, rows_lacking_documents = json.null }
  if corpus then
    counts.documents, counts.rows_lacking_documents = missing_documents(items, corpus)
  end
  counts.completions = #lists.filter(lists.pluck(items, "row"), missing_data.lacks_completion)
  if counts.completions > 0 and needs_completions then
    local form = "%d of %d rows have no completion: only their stored scores are checked, and the rates leave them out"
    run.warn(form:format(counts.completions, #items))
  end
  return counts
end

return missing_data
