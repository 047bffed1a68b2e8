---@meta warrant.archive

---Reads the files in a `.zip`, a `.tar.gz` or a folder through one interface, without unpacking everything.
local archive = {}

---Lists the names of the archive's files, sorted. The `._` files that macOS adds are left out.
---@param path string
---@return string[]
function archive.list(path) end

---Streams the rows of one JSONL file in the archive, as `jsonl.rows` does.
---@param path string
---@param name string
---@return fun(): any, integer
function archive.rows(path, name) end

return archive
