-- Keeps the sources of the most recently used papers in memory, without their leaks.

local paper_files = require("ideas.corpus.paper_files")
local run = require("warrant.run")

local source_cache = {}

---How many bytes of text stay in memory for the episodes under way.
local MAX_BYTES = 48 << 20

---@type { entry: ideas.PaperFile, sources: ideas.Source[], bytes: integer }[]
local recent = {}

---A paper's sources. Call this each time and keep no reference, so that memory stays bounded.
---@param entry ideas.PaperFile
---@return ideas.Source[]
function source_cache.get(entry)
  local kept
  for position = #recent, 1, -1 do
    kept = recent[position].entry == entry and table.remove(recent, position) or kept
  end
  if not kept then
    local paper, errors = paper_files.read_without_leaks(entry)
    local sources = paper and paper.sources or run.stop(("%s changed during the run: %s"):format(entry.path, errors[1]))
    kept = { entry = entry, sources = sources, bytes = 0 }
    for _, source in ipairs(kept.sources) do
      kept.bytes = kept.bytes + 1000 + #source.abstract + #(source.full_text or "")
    end
  end
  table.insert(recent, 1, kept)
  local bytes = 0
  for position = 2, #recent do
    bytes = bytes + recent[position].bytes
    recent[position] = bytes <= MAX_BYTES and recent[position] or nil
  end
  return kept.sources
end

return source_cache
