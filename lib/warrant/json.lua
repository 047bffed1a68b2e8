---@meta warrant.json

---Converts between JSON text and Lua values. Empty arrays, empty objects, null and signed 64-bit integers survive the
---round trip. A larger integer becomes a float.
local json = {}

---JSON's null. Lua treats it as true in a condition, so test for it with `row.x == json.null`.
---@type lightuserdata
json.null = ...

---Encodes a value, with its keys sorted. An empty table becomes `[]`, unless it was decoded from an object or marked
---with `json.object`. These raise an error that says where in the value they are: a table that mixes list items and
---named keys, a list with gaps, a cycle, NaN, a function, and a string that is not UTF-8.
---@param value any
---@param options? { pretty?: boolean }
---@return string
function json.encode(value, options) end

---Decodes one JSON value. Python's `NaN` is read as `json.null`, and its `Infinity` as `math.huge`.
---@param text string
---@return any
function json.decode(text) end

---Marks a table as an array, by setting its metatable.
---@param items? table
---@return table
function json.array(items) end

---Marks a table as an object, by setting its metatable. Its integer keys are encoded as strings.
---@param fields? table
---@return table
function json.object(fields) end

---Returns the JSON type that a value would be encoded as.
---@param value any
---@return "object"|"array"|"string"|"number"|"boolean"|"null"|string
function json.type(value) end

return json
