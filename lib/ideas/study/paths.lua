---Where a study's files are, and the flags that move them.

local fs = require("warrant.fs")
local run = require("warrant.run")

local paths = {}

paths.sample_papers = "data/ideas/papers.jsonl"
---Reading the sample to learn them would tell the user that it is in use.
paths.sample_ids = {
  "adaptive-sampling-for-river-sensors-2021",
  "why-spacing-fails-for-similar-words-2019",
  "shadow-proof-weed-detection-2022",
}
paths.sample_annotations = "data/ideas/annotations.jsonl"
paths.sample_archetypes = "data/ideas/archetypes.jsonl"

paths.archetypes = "data/analysis/archetypes.jsonl"

---What `--redo` and a new attempt replace is moved here.
paths.superseded = "data/superseded"

---A folder beside saved work. What replaces that work is kept here until it is whole.
paths.redo_folder = ".redo"

---@type table<string, warrant.Flag>
paths.flags = {
  papers_dir = { default = "data/papers", help = "the corpus, with a JSON file for each paper" },
  runs_dir = { default = "data/runs", help = "the episodes' transcripts" },
  annotations = { default = "data/annotations/annotations.jsonl", help = "the labelled ideas" },
}

---Whether the shipped papers stand in for this corpus.
---@param papers_dir string
---@return boolean
function paths.is_sample(papers_dir)
  return papers_dir == paths.flags.papers_dir.default and not fs.exists(papers_dir)
end

---Stops if one of these flags names a place that is not there, which would otherwise read as an empty study.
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

---Whether there are no papers, transcripts or annotations yet, so that the sample's results may stand in.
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

---Waits until no other process is adding to the file, and keeps it until the run ends.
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
