-- Reads the outcome of each saved episode (one model's attempt at one idea) from its transcript. Transcripts of the
-- Python tool althist are read too.

local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local keys = require("ideas.study.keys")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local records = require("warrant.records")
local run = require("warrant.run")
local served_model = require("ideas.study.served_model")
local steering = require("ideas.steering")
local substance = require("ideas.substance")

local episodes = {}

---@class ideas.Episode : ideas.AuthoredIdea
---@field condition ideas.Condition
---@field path string
---@field digest? string A digest of the prompts, tools, settings and model. althist records none.
---@field sources_digest? string
---@field served_model? string The model that the server's replies name.
---@field attempt integer
---@field turns integer
---@field input_tokens integer
---@field output_tokens integer
---@field ending? string Why it ended with no idea. Nil if it has one, or can go on.
---@field ended? string The same, as `warrant.Outcome` names it.
---@field placeholder? ideas.Idea The idea that it ended with, if `ideas.substance` refuses that.

---@class ideas.Episodes
---@field by_key table<string, ideas.Episode>
---@field all ideas.Episode[]
---@field unreadable string[] Paths.

---@param episode ideas.Episode
---@param kind string
---@param payload table
local function add_row(episode, kind, payload)
  if kind == "assistant_message" then
    episode.turns, episode.ending, episode.ended = episode.turns + 1, nil, nil
    episode.served_model = served_model.of_reply(payload.raw)
  elseif kind == "usage" and type(payload.usage) == "table" then
    episode.input_tokens = episode.input_tokens + (math.tointeger(payload.usage.input_tokens) or 0)
    episode.output_tokens = episode.output_tokens + (math.tointeger(payload.usage.output_tokens) or 0)
  elseif kind == "error" then
    -- A call that failed can be made again.
    episode.ending = payload.failed ~= true and tostring(payload.message) or nil
    episode.ended = papers.nonblank(payload.ended)
  elseif kind == "final_idea" then
    local complaint = substance.complaint(payload)
    episode.idea = not complaint and substance.read(payload) or nil
    episode.placeholder = complaint and (substance.read(payload) or { motivation = "", method = "" })
    episode.ending = complaint
  end
end

---@param path string
---@return ideas.Episode? episode Nil for an empty file. One that is no transcript of an episode raises.
function episodes.read(path)
  local episode
  for row, line in jsonl.rows(path, { resume = true }) do
    local payload = type(row) == "table" and row.payload
    if type(payload) ~= "table" then
      error(("%s:%d: a transcript's row has a kind and a payload"):format(path, line), 0)
    elseif episode then
      add_row(episode, row.kind, payload)
    elseif row.kind == "run_meta" and records.id(payload.paper_id) and papers.nonblank(payload.model) then
      episode = {
        path = path,
        paper_id = records.id(payload.paper_id),
        source = payload.model,
        condition = steering.read(payload.condition) or {},
        digest = papers.nonblank(payload.digest),
        sources_digest = papers.nonblank(payload.sources_digest),
        attempt = math.tointeger(payload.attempt) or 1,
        turns = 0,
        input_tokens = 0,
        output_tokens = 0,
      }
    else
      error(("%s:%d: an episode starts with a run_meta row that has a paper_id and a model"):format(path, line), 0)
    end
  end
  return episode
end

---Reads all transcripts. If several have the same key, the last with an idea counts. It warns of a broken file, and
---leaves it out.
---@param folder string
---@return ideas.Episodes
function episodes.load(folder)
  local saved = { by_key = {}, all = {}, unreadable = {} }
  for _, path in ipairs(fs.is_dir(folder) and fs.walk(folder) or {}) do
    local is_read, episode = true, nil
    if fs.name(path):find("^[^.].*%.jsonl$") and fs.name(fs.parent(path) or "") ~= paths.redo_folder then
      is_read, episode = pcall(episodes.read, path)
    end
    if not is_read and fs.exists(path) then
      table.insert(saved.unreadable, path)
      run.warn(("a transcript is left out: %s"):format(episode))
    elseif is_read and episode then
      local key = keys.of(episode)
      local earlier = saved.by_key[key]
      saved.by_key[key] = earlier and earlier.idea and not episode.idea and earlier or episode
      table.insert(saved.all, episode)
    end
  end
  return saved
end

---Whether an episode with no idea can continue from where it stopped.
---@param episode ideas.Episode
---@param max_turns integer
---@return boolean
function episodes.can_resume(episode, max_turns)
  return not episode.ending or episode.turns < max_turns and episode.ended == "max_turns"
end

---Tells apart the episodes that have had the same key.
---@param episode { attempt: integer, digest?: string, sources_digest?: string }
---@return string
function episodes.version(episode)
  return ("%d %s %s"):format(episode.attempt, episode.digest, episode.sources_digest)
end

---Warns if episodes that will be compared were made in different ways, or if some are duplicates.
---@param saved ideas.Episodes
function episodes.warn_if_mixed(saved)
  local digests, mixed, repeated = {}, nil, 0
  for _, episode in ipairs(saved.all) do
    local arm, digest = episode.source .. " in " .. steering.name(episode.condition), episode.digest or ""
    if episode == saved.by_key[keys.of(episode)] and episode.idea then
      mixed, digests[arm] = mixed or (digests[arm] or digest) ~= digest and arm, digest
    else
      repeated = repeated + (episode.idea and 1 or 0)
    end
  end
  if mixed then
    run.warn(
      ("the episodes of %s were not all made with the same prompts and settings; run `ideas ideate --redo`"):format(
        mixed
      )
    )
  end
  progress.warn_count("ideas left out, since a later transcript has the same paper, model and condition: %d", repeated)
end

return episodes
