-- The default paths of a study's files, and the flags that change them.

local fs = require("warrant.fs")
local run = require("warrant.run")

local paths = {}

paths.sample_papers = "data/ideas/papers.jsonl"
---Listed here because reading the sample would tell the user that it is in use.
paths.sample_ids = {
  "adaptive-sampling-for-river-sensors-2021",
  "why-spacing-fails-for-similar-words-2019",
  "shadow-proof-weed-detection-2022",
}
paths.sample_annotations = "data/ideas/annotations.jsonl"
paths.sample_archetypes = "data/ideas/archetypes.jsonl"

paths.archetypes = "data/analysis/archetypes.jsonl"

---Work that is replaced is moved to this folder.
paths.superseded = "data/superseded"

---A folder beside saved work, in which its replacement is kept until that is complete.
paths.redo_folder = ".redo"

---@type table<string, warrant.Flag>
paths.flags = {
  papers_dir = { default = "data/papers", help = "The corpus's folder, with one JSON file for each paper" },
  runs_dir = { default = "data/runs", help = "The folder that holds the transcripts of `ideas ideate`" },
  annotations = {
    default = "data/annotations/annotations.jsonl",
    help = "The file of labelled ideas, which `ideas annotate` writes",
  },
}

---Whether the shipped sample is used in place of this corpus.
---@param papers_dir string
---@return boolean
function paths.is_sample(papers_dir)
  return papers_dir == paths.flags.papers_dir.default and not fs.exists(papers_dir)
end

---Stops if one of these flags names a missing path, which would otherwise look like an empty study.
---@param flags table
---@param ... "papers_dir"|"runs_dir"|"annotations"
function paths.must_exist(flags, ...)
  for _, name in ipairs({ ... }) do
    local path, is_file = flags[name], name == "annotations"
    local is_there = fs.is_dir(path) ~= is_file and (fs.exists(path) or path == paths.sample_annotations)
    if path ~= paths.flags[name].default and not is_there then
      run.stop(("--%s: there is no %s %s"):format(name:gsub("_", "-"), is_file and "file" or "folder", path))
    end
  end
end

---Whether there are no papers, transcripts or annotations yet, so that the sample's results are used.
---@param flags table
---@return boolean
function paths.is_empty(flags)
  local is_unset = flags.annotations == paths.flags.annotations.default and not fs.exists(flags.annotations)
  return is_unset and paths.is_sample(flags.papers_dir) and not fs.exists(flags.runs_dir)
end

---Whether a flag names another file than its default, however the path is spelt.
---@param path string
---@param default string
---@return boolean
function paths.is_custom(path, default)
  return path ~= default and not fs.is_same(path, default)
end

---The annotations to read.
---@param flags table
---@return string
function paths.annotations(flags)
  return paths.is_empty(flags) and paths.sample_annotations or flags.annotations
end

---Waits until no other process is adding to the path, and holds the lock until it is closed or the run ends.
---@param path string
---@return warrant.Lock?
function paths.lock(path)
  local name = "ideas " .. (fs.name(path) or path)
  local lock = run.lock(name, { wait = false })
  if not lock then
    run.log(("another process is adding to %s, so this one waits"):format(path))
  end
  return lock or run.lock(name)
end

return paths
