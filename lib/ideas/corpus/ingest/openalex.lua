-- Fetches abstracts by DOI from OpenAlex, an open index of papers. "No abstract" is cached, and a failed request is
-- not.

local fs = require("warrant.fs")
local http = require("warrant.http")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local run = require("warrant.run")
local task = require("warrant.task")
local text = require("warrant.text")

local openalex = {}

---OpenAlex takes 100 values in a filter. Half of that keeps the URL short enough for any proxy.
local BATCH = 50
local SELECT = "id,doi,title,abstract_inverted_index"
local RETRIES, FIRST_WAIT, LONGEST_WAIT = 4, 0.5, 60

---@alias ideas.Abstracts table<string, string|false> By DOI. False where there is none.

---@param doi any
---@return string? doi Bare and in lower case. Nil if it is none.
function openalex.doi(doi)
  return type(doi) == "string" and text.lower(text.trim(doi)):match("^[%a:/.%s]*(10%.[%d.]+/.+)") or nil
end

---@param cache_dir string
---@return string
local function cache_path(cache_dir)
  return fs.join(cache_dir, "openalex_abstracts.jsonl")
end

---The cached abstracts. It also reads the cache of the Python tool althist, and ours wins where both have a DOI.
---@param cache_dir string
---@return ideas.Abstracts
function openalex.cached(cache_dir)
  local abstracts, path, theirs = {}, cache_path(cache_dir), fs.join(cache_dir, "openalex_abstracts.json")
  for doi, abstract in pairs(fs.exists(theirs) and json.decode(fs.read(theirs)) or {}) do
    abstracts[openalex.doi(doi) or doi] = type(abstract) == "string" and abstract
  end
  for _, row in ipairs(fs.exists(path) and jsonl.read(path, { resume = true }) or {}) do
    abstracts[row.doi] = type(row.abstract) == "string" and row.abstract
  end
  return abstracts
end

---@param work table
---@return string|false
local function abstract_of(work)
  local placed, words = {}, {}
  for word, positions in pairs(type(work.abstract_inverted_index) == "table" and work.abstract_inverted_index or {}) do
    for _, position in ipairs(positions) do
      table.insert(placed, { word = word, position = position })
    end
  end
  table.sort(placed, function(a, b)
    return a.position < b.position or a.position == b.position and a.word < b.word
  end)
  for position, entry in ipairs(placed) do
    words[position] = entry.word
  end
  return #words > 0 and table.concat(words, " ")
end

---Whether the API key may be sent to a URL: to OpenAlex, to the server in OPENALEX_BASE_URL, or to loopback.
---@param url string
---@return boolean
function openalex.may_get_key(url)
  ---@param address string
  ---@return string
  local function origin_of(address)
    return address:lower():match("^%a+://[^/?#]*") or ""
  end
  local origin, named = origin_of(url), origin_of(os.getenv("OPENALEX_BASE_URL") or "")
  local host = origin:gsub(":%d+$", ""):match("://(.*)") or ""
  local is_loopback = host == "localhost" or host == "[::1]" or host:find("^127%.%d+%.%d+%.%d+$") ~= nil
  return is_loopback or origin == "https://api.openalex.org" or origin ~= "" and origin == named
end

---Raises where asking on would be of no use.
---@param url string
---@param query table
---@return integer status 200, 400 or 404.
---@return table? body
local function get(url, query)
  local key, problem = os.getenv("OPENALEX_API_KEY"), nil
  local headers = key and key ~= "" and openalex.may_get_key(url) and { authorization = "Bearer " .. key } or nil
  for attempt = 0, RETRIES do
    local is_answered, reply = pcall(http.get, url, { query = query, headers = headers, check = false })
    local status, is_json, body = is_answered and reply.status, pcall(json.decode, is_answered and reply.body or "")
    if status == 400 or status == 404 or status == 200 and is_json and json.type(body) == "object" then
      return status, body
    elseif status == 401 and not openalex.may_get_key(url) then
      error("the server needs a key, but OPENALEX_API_KEY is sent to it only if OPENALEX_BASE_URL names it", 0)
    elseif status == 401 then
      error("OpenAlex refused the key in OPENALEX_API_KEY, or needs one", 0)
    elseif status == 429 and tonumber(reply.headers["x-ratelimit-remaining"] or "") == 0 then
      error("OpenAlex's allowance for today is used up; a free key in OPENALEX_API_KEY raises it", 0)
    end
    problem = is_answered and ("OpenAlex answered with status %d%s"):format(status, is_json and "" or " and no JSON")
      or reply
    local asked = is_answered and tonumber(reply.headers["retry-after"] or "")
    task.sleep(attempt < RETRIES and math.max(0, math.min(asked or FIRST_WAIT * 2 ^ attempt, LONGEST_WAIT)) or 0)
  end
  error(problem, 0)
end

---@param base string
---@param doi string
---@return string|false|nil abstract Nil if the answer is neither the work nor that there is none.
---@return string? problem
local function fetch_one(base, doi)
  local escaped = doi
    :gsub("[^%w._/-]", function(byte)
      return ("%%%02X"):format(byte:byte())
    end)
    :gsub("/%.", "%%2F.")
  local status, work = get(base .. "/works/doi:" .. escaped, { select = SELECT })
  if status == 404 then
    return false
  elseif status == 200 and work and (work.id or work.doi or work.abstract_inverted_index) then
    return abstract_of(work)
  end
  return nil, ("OpenAlex answered for %s with status %d and no work"):format(doi, status)
end

---@param base string
---@param dois string[]
---@return ideas.Abstracts found Without those that the answer leaves open.
local function fetch_batch(base, dois)
  local status, page =
    get(base .. "/works", { filter = "doi:" .. table.concat(dois, "|"), per_page = 100, select = SELECT })
  local found = {}
  if status == 404 or status == 200 and json.type(assert(page).results) ~= "array" then
    error(("%s/works gives no list of works"):format(base), 0)
  elseif status == 200 and page then
    for _, work in ipairs(page.results) do
      local doi = openalex.doi(work.doi) or ""
      found[doi] = found[doi] or abstract_of(work)
    end
    local count = type(page.meta) == "table" and math.tointeger(page.meta.count)
    for _, doi in ipairs(count and count <= #page.results and dois or {}) do
      found[doi] = found[doi] or false
    end
  end
  return found
end

---Fetches what `abstracts` lacks, and caches each as it arrives. After a failure it keeps what it has.
---@param abstracts ideas.Abstracts
---@param dois string[]
---@param options { url: string, cache_dir: string }
---@return string? problem
function openalex.fetch(abstracts, dois, options)
  local base, batches, seen, wanted, done = options.url:gsub("/+$", ""), { {} }, {}, 0, 0
  for _, doi in ipairs(dois) do
    if abstracts[doi] == nil and not seen[doi] then
      batches[#batches + 1] = #batches[#batches] == BATCH and {} or nil
      table.insert(batches[#batches], doi)
      seen[doi], wanted = true, wanted + 1
    end
  end
  run.log(("asking OpenAlex for %d abstracts"):format(wanted))
  local refusal
  local problem = task.attempt(function()
    for _, batch in ipairs(batches) do
      local listable = {}
      for _, doi in ipairs(batch) do
        -- A filter gives these characters a meaning of its own.
        listable[#listable + 1] = not doi:find("[,|+ ]") and doi or nil
      end
      local found = #listable > 0 and fetch_batch(base, listable) or {}
      for _, doi in ipairs(batch) do
        if found[doi] == nil then
          local complaint
          found[doi], complaint = fetch_one(base, doi)
          refusal = refusal or complaint
        end
        if found[doi] ~= nil then
          abstracts[doi], done = found[doi], done + 1
          jsonl.append(cache_path(options.cache_dir), { doi = doi, abstract = found[doi] or json.null })
        end
      end
    end
  end) or refusal
  return problem
    and ("%d abstracts could not be fetched, and the next run asks again: %s"):format(wanted - done, problem)
end

return openalex
