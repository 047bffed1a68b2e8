---@meta warrant.archive

---Reads a `.zip`, a `.tar.gz` or a folder in one way, without unpacking it all.
local archive = {}

---The names of its files, sorted. The `._` files that macOS adds are left out.
---@param path string
---@return string[]
function archive.list(path) end

---Streams one of its JSONL files, as `jsonl.rows` does.
---@param path string
---@param name string
---@return fun(): any, integer
function archive.rows(path, name) end

return archive
