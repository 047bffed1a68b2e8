-- Keeps a copy of whatever a command replaces, in `data/superseded/`.

local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local paths = require("ideas.study.paths")

local backups = {}

---@param name string The file that the row is appended to.
---@param row table
function backups.row(name, row)
  jsonl.append(fs.join(paths.superseded, name), row)
end

---The name has a digest of the content, so that each version of a file is kept.
---@param path string
---@param extension string
---@return string
local function versioned_name(path, extension)
  return ("%s.%s.%s"):format(fs.stem(path), fs.digest(path):sub(1, 8), extension)
end

---@param path string
function backups.paper(path)
  fs.write(fs.join(paths.superseded, "papers", versioned_name(path, "json")), fs.read(path))
end

---@param episode ideas.Episode
function backups.transcript(episode)
  local folder = fs.join(paths.superseded, "runs", fs.safe_name(episode.paper_id))
  fs.write(fs.join(folder, versioned_name(episode.path, "jsonl")), fs.read(episode.path, { resume = true }))
end

return backups
