---@meta warrant.records

---Data files as people save them: JSONL, a JSON array, CSV or TSV from a spreadsheet, or text with a row on each line.
local records = {}

---@class warrant.RecordsOptions
---@field fields? string[] A sheet's header has one of these. A bare line goes into the first, by default `text`.
---@field text? string[] Columns whose cells stay text, whatever they spell.
---@field infer? boolean If false, each cell is text unless it holds a JSON list or object.
---@field quoted? boolean Whether a sheet's quotation marks enclose cells. By default a TSV's own cells show it.

---Streams the rows, each with the line that it starts on. A broken row raises. A field is found by its file's spelling
---and by the name that `records.field_name` gives it, which is the one that `pairs` and JSON show.
---
---A sheet's column of numbers or booleans gives those, ids stay text, and an empty cell is absent. A cell that does not
---fit its column raises, with its line, when it is used by name, and a copy of the row keeps it as written.
---`docs/files.md` has the rules.
---@param path string
---@param options? warrant.RecordsOptions
---@return fun(): table?, integer
function records.rows(path, options) end

---Replaces a file with the rows: as a sheet if its name ends in `.csv` or `.tsv`, else as JSONL. A sheet has `columns`,
---which may be paths such as `passage.page`, or else every field. No cell of it becomes a formula.
---@param path string
---@param rows table[]|fun(): table?
---@param options? { columns?: string[] }
---@return integer count
function records.write(path, rows, options) end

---The format of a file of rows: `"json"` if it starts as a JSON array of rows does, and otherwise the one that its name
---gives, or nil. A file that does not exist yet, and a pipe, are judged by name alone.
---@param path string
---@return "jsonl"|"json"|"sheet"|nil
function records.format(path) end

---In lower case, with one underscore for spaces and hyphens: " Doc ID" is `doc_id`.
---@param written string
---@return string
function records.field_name(written) end

---The number or boolean that a cell spells, such as `0,75` or `TRUE`. It is nil for a mark of a missing value, such as
---`NaN`. Any other text comes back as it is, and so does `1,234`, which could be two numbers.
---@param cell string
---@return number|boolean|string|nil
function records.scalar(cell) end

---An id as text, so that 7, 7.0 and "7" are the same. Nil unless it is a whole number or a string that is not blank.
---@param value any
---@return string?
function records.id(value) end

return records
