-- Decides whether two records with the same id are the same paper.

local asking = require("ideas.asking")
local intake = require("warrant.intake")
local json = require("warrant.json")
local openalex = require("ideas.corpus.ingest.openalex")
local papers = require("ideas.corpus.papers")
local text = require("warrant.text")
local titles = require("ideas.titles")

local identity = {}

---Words in a list of authors that are not anyone's name.
local NOT_NAMES = { ["and"] = true, others = true, name = true, given = true, family = true, null = true }

---@class ideas.Identity
---@field title string
---@field year? integer
---@field doi? string
---@field abstract? string A digest.
---@field authors table<string, true> The words of their names.
---@field sources table<string, true> Digests of their titles.

---@param record table
---@return ideas.Identity? identity Nil if it has no title.
function identity.of(record)
  local fields, authors, sources = intake.fields(record), {}, {}
  for word in text.fold(json.encode(fields.authors or "")):gmatch("%S%S%S+") do
    authors[word] = not NOT_NAMES[word] or nil
  end
  for _, source in ipairs(json.type(fields.sources) == "array" and fields.sources or {}) do
    local title = papers.nonblank(intake.fields(source).title)
    if title then
      sources[asking.fingerprint(titles.read(title).key)] = true
    end
  end
  return papers.nonblank(fields.title)
    and {
      title = titles.read(fields.title).key,
      year = math.tointeger(fields.year),
      doi = openalex.doi(fields.doi),
      abstract = papers.nonblank(fields.abstract) and asking.fingerprint(text.fold(fields.abstract)),
      authors = authors,
      sources = sources,
    }
end

---@param a table<string, true>
---@param b table<string, true>
---@return boolean
local function are_disjoint(a, b)
  for name in pairs(a) do
    if b[name] then
      return false
    end
  end
  return next(a) ~= nil and next(b) ~= nil
end

---The title must agree, and so must whatever else both have.
---@param a ideas.Identity
---@param b ideas.Identity
---@return boolean
function identity.is_same(a, b)
  if a.title ~= b.title or (a.year or b.year) ~= (b.year or a.year) then
    return false
  elseif a.doi and b.doi then
    return a.doi == b.doi
  end
  return a.abstract ~= nil and a.abstract == b.abstract
    or not (are_disjoint(a.authors, b.authors) or are_disjoint(a.sources, b.sources))
end

return identity
