---@meta warrant.jsonl

---Files with one JSON value on each line. Blank lines, CRLF, and a byte-order mark of UTF-8 or
---UTF-16 make no difference. A broken line raises an error with its file and line. Python's `NaN` is read as
---`json.null`, and its `Infinity` as `math.huge`.
local jsonl = {}

---@class warrant.JsonlOptions
---@field resume? boolean Pass over a last line that a crash left half-written.

---Streams a file: `for row, line in jsonl.rows(path) do … end`.
---@param path string
---@param options? warrant.JsonlOptions
---@return fun(): any, integer
function jsonl.rows(path, options) end

---Streams a file past its broken lines: `for line, row, problem in jsonl.lines(path) do … end`.
---@param path string
---@return fun(): integer, any, string?
function jsonl.lines(path) end

---Reads a whole file into a list.
---@param path string
---@param options? warrant.JsonlOptions
---@return any[]
function jsonl.read(path, options) end

---Replaces a file with these rows. After an error or a crash the old file is still there.
---@param path string
---@param rows any[]|fun(): any A list or an iterator.
---@return integer count
function jsonl.write(path, rows) end

---Adds one row, first dropping a half-written last line.
---@param path string
---@param row any
function jsonl.append(path, row) end

return jsonl
