---@meta warrant.records

---Reads and writes rows in common formats: JSONL, a JSON array, CSV, TSV, or text with one row on each line. A CSV or
---TSV file is called a sheet here.
local records = {}

---@class warrant.RecordsOptions
---@field fields? string[] The fields that you expect. A sheet's header is recognised by having one of them. A line of
---plain text goes into the first, which by default is `text`.
---@field text? string[] Columns whose cells stay text, even if they look like numbers.
---@field infer? boolean If false, every cell is text unless it holds a JSON list or object.
---@field quoted? boolean Whether quotation marks enclose a sheet's cells. For a TSV file, the default is inferred from
---its cells.

---Streams a file's rows, each with the line that it starts on. An invalid row raises an error. You can read a field by
---its spelling in the file, or by the normalized name from `records.field_name`, which is the name that `pairs` and
---JSON show.
---
---In a sheet, a column of numbers or booleans gives values of that type, ids stay text, and an empty cell is absent. A
---cell that does not fit its column raises an error with its line when you read it by name, while a copy of the row
---keeps it as written. `docs/reference/data-files.md` has the full rules.
---@param path string
---@param options? warrant.RecordsOptions
---@return fun(): table?, integer
function records.rows(path, options) end

---Replaces a file with the rows: as a sheet if its name ends in `.csv` or `.tsv`, and otherwise as JSONL. `columns`
---chooses a sheet's columns, and may hold paths such as `passage.page`. By default every field is written. Cells are
---escaped so that a spreadsheet does not run them as formulas.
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

---Normalizes a field's name to lower case, with one underscore for spaces and hyphens: " Doc ID" becomes `doc_id`.
---@param written string
---@return string
function records.field_name(written) end

---Parses a cell as a number or a boolean, such as `0,75` or `TRUE`. A marker for a missing value, such as `NaN`, gives
---nil. Any other text is returned unchanged, and so is `1,234`, which could be either of two numbers.
---@param cell string
---@return number|boolean|string|nil
function records.scalar(cell) end

---Converts an id to text, so that 7, 7.0 and "7" are the same. Returns nil unless the value is a whole number or a
---string that is not blank.
---@param value any
---@return string?
function records.id(value) end

return records
