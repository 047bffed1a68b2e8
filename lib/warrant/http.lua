---@meta warrant.http

---HTTP calls. Each suspends only its own task, and none is cached. Messages leave out a URL's query
---and the values of headers, which may hold keys.
local http = {}

---@class warrant.RequestOptions
---@field query? table<string, string|number|boolean> Escaped and added to the URL.
---@field headers? table<string, string>
---@field body? string
---@field json? any Sent as the body, with its content type.
---@field timeout? number Seconds for the whole call. Default 60.
---@field check? boolean Unless false, a status outside 200 to 299 raises.

---@class warrant.Response
---@field status integer
---@field ok boolean
---@field headers table<string, string> Names are in lower case.
---@field body string

---Sends a GET request.
---@param url string
---@param options? warrant.RequestOptions
---@return warrant.Response
function http.get(url, options) end

---Sends a POST request.
---@param url string
---@param options? warrant.RequestOptions
---@return warrant.Response
function http.post(url, options) end

---Sends a request with any method.
---@param method string
---@param url string
---@param options? warrant.RequestOptions
---@return warrant.Response
function http.request(method, url, options) end

---Saves a URL to a file, with progress and retries. The file appears only when it is whole.
---With `sha256` it is verified, and a broken download goes on where it stopped.
---@param url string
---@param path string
---@param options? { sha256?: string, headers?: table<string, string> }
function http.download(url, path, options) end

return http
