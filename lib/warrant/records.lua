---@meta warrant.records

---Data files as people save them: JSONL, a JSON array, CSV or TSV from a spreadsheet, or text with a row on each line.
local records = {}

---Streams the rows, each with the line that it starts on. Their field names are as `records.field_name` gives them.
---A cell is text unless it holds a JSON list or object, and an empty one is absent. A broken row raises.
---
---The header of a sheet is the row that has one of `fields`, and a bare line or string goes into the first of them.
---With none, the header is the first row with several names, and a bare line goes into `text`.
---@param path string
---@param options? { fields?: string[] }
---@return fun(): table?, integer
function records.rows(path, options) end

---Replaces a file with the rows: as a sheet if its name ends in `.csv` or `.tsv`, else as JSONL. A sheet has `columns`,
---which may be paths such as `passage.page`, or else every field. No cell of it becomes a formula.
---@param path string
---@param rows table[]|fun(): table?
---@param options? { columns?: string[] }
---@return integer count
function records.write(path, rows, options) end

---In lower case, with one underscore for spaces and hyphens: " Doc ID" is `doc_id`.
---@param written string
---@return string
function records.field_name(written) end

---An id as text, so that 7, 7.0 and "7" are the same. Nil unless it is a whole number or a string that is not blank.
---@param value any
---@return string?
function records.id(value) end

return records
