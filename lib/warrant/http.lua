---@meta warrant.http

---Makes HTTP requests. Other tasks go on while one waits for a response, and responses are never cached. Error messages
---leave out the URL's query and the values of headers, since those may hold API keys.
local http = {}

---@class warrant.RequestOptions
---@field query? table<string, string|number|boolean> Parameters to escape and add to the URL.
---@field headers? table<string, string>
---@field body? string
---@field json? any A value to send as a JSON body. It also sets the content type.
---@field timeout? number The limit in seconds for the whole call. Default 60.
---@field check? boolean Raise an error if the status is outside 200 to 299. Default true.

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

---Downloads a URL to a file, with a progress bar and retries. The file appears only once it is complete. With `sha256`,
---the file is verified, and an interrupted download resumes where it stopped.
---@param url string
---@param path string
---@param options? { sha256?: string, headers?: table<string, string> }
function http.download(url, path, options) end

return http
