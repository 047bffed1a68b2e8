---@meta warrant.fs

---Files and paths. Writing makes missing folders. Files that are read go into the run's manifest,
---and a shipped sample stands in for a missing file of the same path.
local fs = {}

---A file's text, without its byte-order mark. What is not UTF-8 raises, or with `lossy` is replaced.
---For bytes, use `io.open`. `resume` says that it is a command's own saved work, and no data of the user's.
---@param path string
---@param options? { lossy?: boolean, resume?: boolean }
---@return string
function fs.read(path, options) end

---Replaces a file in one step.
---@param path string
---@param content string
function fs.write(path, content) end

---Moves a file, and replaces any at `to` in one step.
---@param from string
---@param to string
function fs.move(from, to) end

---Adds to the end of a file.
---@param path string
---@param content string
function fs.append(path, content) end

---Whether there is such a file or folder on disk. Shipped samples do not count.
---@param path string
---@return boolean
function fs.exists(path) end

---Whether the path is a folder.
---@param path string
---@return boolean
function fs.is_dir(path) end

---A file's length in bytes. That of a pipe is 0.
---@param path string
---@return integer
function fs.size(path) end

---Whether two paths lead to one existing file.
---@param a string
---@param b string
---@return boolean
function fs.is_same(a, b) end

---The paths of a folder's entries, sorted.
---@param folder string
---@return string[]
function fs.list(folder) end

---The paths of all files under a folder, sorted. Links are followed, unless they lead in a circle, and a broken one is
---listed. `skip_hidden` leaves out files and folders whose names start with a dot.
---@param folder string
---@param options? { skip_hidden?: boolean }
---@return string[]
function fs.walk(folder, options) end

---The Lua files, shipped or the workspace's, directly in a folder of `lib/`, sorted. For `"claims.rules"` it gives each
---NAME that `require("claims.rules.NAME")` loads.
---@param parent string
---@return string[]
function fs.modules(parent) end

---Makes a folder and its parents.
---@param folder string
function fs.mkdir(folder) end

---Removes a file or an empty folder, or with `recursive` a full one.
---@param path string
---@param options? { recursive?: boolean }
function fs.remove(path, options) end

---A file's SHA-256, in hexadecimal.
---@param path string
---@return string
function fs.digest(path) end

---Joins parts of a path. An absolute part replaces those before it.
---@param ... string
---@return string
function fs.join(...) end

---The path without its last part.
---@param path string
---@return string?
function fs.parent(path) end

---The last part of a path.
---@param path string
---@return string?
function fs.name(path) end

---The last part of a path, without its extension.
---@param path string
---@return string?
function fs.stem(path) end

---Makes any text fit to be one file name. Use it on whatever comes from data or a model.
---A name that had to change ends in a digest, so different texts keep different names.
---@param text string
---@return string
function fs.safe_name(text) end

return fs
