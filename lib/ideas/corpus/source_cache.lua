-- Keeps the sources of the most recently used papers in memory, without their leaks.

local paper_files = require("ideas.corpus.paper_files")
local run = require("warrant.run")

local source_cache = {}

---Bytes of text that stay in memory for the episodes under way.
local MOST_KEPT = 48 << 20

---@type { entry: ideas.PaperFile, sources: ideas.Source[], bytes: integer }[]
local recent = {}

---The guarded sources. Those used last are kept, so call this each time and hold on to nothing.
---@param entry ideas.PaperFile
---@return ideas.Source[]
function source_cache.get(entry)
  local kept
  for position = #recent, 1, -1 do
    kept = recent[position].entry == entry and table.remove(recent, position) or kept
  end
  if not kept then
    local paper, errors = paper_files.read_without_leaks(entry)
    kept = { entry = entry, sources = paper and paper.sources or {}, bytes = 0 }
    if not paper then
      run.stop(("%s changed during the run: %s"):format(entry.path, errors[1]))
    end
    for _, source in ipairs(kept.sources) do
      kept.bytes = kept.bytes + 1000 + #source.abstract + #(source.full_text or "")
    end
  end
  table.insert(recent, 1, kept)
  local bytes = 0
  for position = 2, #recent do
    bytes = bytes + recent[position].bytes
    recent[position] = bytes <= MOST_KEPT and recent[position] or nil
  end
  return kept.sources
end

return source_cache
