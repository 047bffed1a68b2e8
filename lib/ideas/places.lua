---Where a study's files are, and the flags that move them.

local fs = require("warrant.fs")

local places = {}

places.sample_papers = "data/ideas/papers.jsonl"
places.sample_annotations = "data/ideas/annotations.jsonl"

---What `--redo` and a new attempt replace is moved here.
places.superseded = "data/superseded"

---@type table<string, warrant.Flag>
places.flags = {
  papers_dir = { default = "data/papers", help = "the corpus, with a JSON file for each paper" },
  runs_dir = { default = "data/runs", help = "the episodes' transcripts" },
  annotations = { default = "data/annotations/annotations.jsonl", help = "the labelled ideas" },
}

---Whether the shipped papers stand in for this corpus.
---@param papers_dir string
---@return boolean
function places.is_sample(papers_dir)
  return papers_dir == places.flags.papers_dir.default and not fs.exists(papers_dir)
end

---The annotations to read. The sample's stand in only where there is no study yet.
---@param flags table
---@return string
function places.annotations(flags)
  local is_unset = flags.annotations == places.flags.annotations.default and not fs.exists(flags.annotations)
  return is_unset and places.is_sample(flags.papers_dir) and places.sample_annotations or flags.annotations
end

return places
