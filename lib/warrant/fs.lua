---@meta warrant.fs

---Reads and writes files, and works with paths. Writing creates missing folders. Each file that is read is recorded in
---the run's manifest. If a file is missing and warrant ships a sample with the same path, the sample is read.
local fs = {}

---Returns a file's text, without its byte-order mark. Invalid UTF-8 raises an error, or with `lossy` is replaced. To
---read raw bytes, use `io.open`. Set `resume` when the file holds the command's own saved work, so that it does not
---count as the user's data.
---@param path string
---@param options? { lossy?: boolean, resume?: boolean }
---@return string
function fs.read(path, options) end

---Writes a whole file atomically: a reader sees either the old content or the new.
---@param path string
---@param content string
function fs.write(path, content) end

---Moves a file. Any file at `to` is replaced atomically.
---@param from string
---@param to string
function fs.move(from, to) end

---Appends to a file.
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

---Returns a file's size in bytes. A pipe has size 0.
---@param path string
---@return integer
function fs.size(path) end

---Whether two paths lead to one existing file.
---@param a string
---@param b string
---@return boolean
function fs.is_same(a, b) end

---Lists the paths of a folder's entries, sorted.
---@param folder string
---@return string[]
function fs.list(folder) end

---Lists the paths of all files under a folder, sorted. Symbolic links are followed unless they form a loop, and a
---broken link is listed too. `skip_hidden` leaves out files and folders whose names start with a dot.
---@param folder string
---@param options? { skip_hidden?: boolean }
---@return string[]
function fs.walk(folder, options) end

---Lists the modules directly in a folder of `lib/`, both shipped ones and the workspace's, sorted. For example,
---`fs.modules("claims.rules")` returns each NAME that `require("claims.rules.NAME")` can load.
---@param parent string
---@return string[]
function fs.modules(parent) end

---Creates a folder and its parents.
---@param folder string
function fs.mkdir(folder) end

---Removes a file or an empty folder. With `recursive`, it also removes a folder that has content.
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

---Turns any text into a safe file name. Use it on every name that comes from data or from a model. If the text has to
---be changed, a digest is added at the end, so different texts keep different names.
---@param text string
---@return string
function fs.safe_name(text) end

return fs
