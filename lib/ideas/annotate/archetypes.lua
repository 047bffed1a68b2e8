-- Reads a file of archetypes. A malformed row stops the run with its file and line.

local asking = require("ideas.asking")
local intake = require("warrant.intake")
local keys = require("ideas.study.keys")
local papers = require("ideas.corpus.papers")
local records = require("warrant.records")
local result_file = require("ideas.study.result_file")
local run = require("warrant.run")
local text = require("warrant.text")

local archetypes = {}

---Whether a row was made for this version of the idea. A row with no digest of its idea is assumed to be.
---@param saved ideas.SavedResult
---@param idea ideas.Idea
---@return boolean
local function matches(saved, idea)
  return not saved.row.idea_digest or saved.row.idea_digest == asking.fingerprint(idea)
end

---@param path string
---@param is_appended_to? boolean Skips a last line that a killed run left half-written.
---@return ideas.SavedResult[]
function archetypes.read(path, is_appended_to)
  local all = {}
  for row, line in result_file.rows(path, { "archetype" }, is_appended_to) do
    local fields = intake.fields(row)
    -- An empty cell is absent.
    fields.archetype = fields.archetype or records.format(path) == "sheet" and "" or nil
    local key = text.trim(papers.nonblank(fields.key) or "")
    local digest, paper_id, source = papers.nonblank(fields.digest), key:match("^(.+)|([^|]+)|[^|]*$")
    if not (paper_id and type(fields.archetype) == "string") then
      run.stop(('%s:%d: a row needs an archetype, and a key such as "PAPER|SOURCE|CONDITION"'):format(path, line))
    end
    local saved = {
      key = key,
      paper_id = paper_id,
      source = keys.source(source),
      digest = digest,
      is_imported = intake.boolean(fields.imported, path .. ":" .. line, "imported") or not digest,
      is_pending = text.fold(fields.archetype) == "",
      is_edited = fields.archetype_digest ~= nil and fields.archetype_digest ~= asking.fingerprint(fields.archetype),
      row = row,
      fields = fields,
    }
    table.insert(all, setmetatable(saved, { __index = { matches = matches } }))
  end
  return all
end

return archetypes
