---@meta warrant.csv

---Tables for spreadsheets.
local csv = {}

---Replaces a file with a header and these fields of each row, in UTF-8. Nil and null are empty, and a table is JSON.
---A text that a spreadsheet would take for a formula gets a leading apostrophe.
---@param path string
---@param columns string[]
---@param rows table[]
function csv.write(path, columns, rows) end

---The cells of each row that is not blank, the header's too, as text.
---@param path string
---@param options? { separator?: string } By default a comma.
---@return string[][]
function csv.read(path, options) end

return csv
