---@meta warrant.jsonl

---Reads and writes JSONL files, which have one JSON value on each line. Blank lines, CRLF line ends and a UTF-8 or
---UTF-16 byte-order mark are accepted. An invalid line raises an error with its file and line number. Python's `NaN` is
---read as `json.null`, and its `Infinity` as `math.huge`.
local jsonl = {}

---@class warrant.JsonlOptions
---@field resume? boolean Skip a last line that a crash left half-written.

---Streams a file's rows with their line numbers: `for row, line in jsonl.rows(path) do … end`.
---@param path string
---@param options? warrant.JsonlOptions
---@return fun(): any, integer
function jsonl.rows(path, options) end

---Streams a file without stopping at invalid lines: `for line, row, problem in jsonl.lines(path) do … end`.
---@param path string
---@return fun(): integer, any, string?
function jsonl.lines(path) end

---Reads a whole file into a list.
---@param path string
---@param options? warrant.JsonlOptions
---@return any[]
function jsonl.read(path, options) end

---Replaces a file with these rows. If an error or a crash interrupts it, the old file is left intact.
---@param path string
---@param rows any[]|fun(): any A list or an iterator.
---@return integer count
function jsonl.write(path, rows) end

---Appends one row. If a crash left the last line half-written, that line is dropped first.
---@param path string
---@param row any
function jsonl.append(path, row) end

return jsonl
