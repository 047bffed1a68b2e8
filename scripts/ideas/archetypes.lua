local annotations = require("ideas.annotations")
local asking = require("ideas.asking")
local blinding = require("ideas.blinding")
local collection = require("ideas.collection")
local episodes = require("ideas.ideation.episodes")
local families = require("ideas.families")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local jsonl = require("warrant.jsonl")
local ledger = require("ideas.ledger")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local operations = require("ideas.analysis.operations")
local papers = require("ideas.papers")
local places = require("ideas.places")
local prompts = require("ideas.prompts")
local run = require("warrant.run")
local sheet = require("ideas.analysis.sheet")
local text = require("warrant.text")

local DEFAULT_FILE, SAMPLE = "data/analysis/archetypes.jsonl", "data/ideas/archetypes.jsonl"
local SCHEMA = { type = "object", required = { "archetype" }, properties = { archetype = { type = "string" } } }
local FEWEST_WORDS = 4

---@type warrant.Llm, string, ideas.Ledger, table<string, ideas.Outline>
local model, digest, saved, outlines

---@param path string
---@return ideas.Saved[]
local function read(path)
  local all = {}
  for row, line in jsonl.rows(path, { resume = model ~= nil }) do
    local fields = papers.fields(row)
    if not (papers.text(fields.key) and fields.key:find("^.+|[^|]+|[^|]*$") and type(fields.archetype) == "string") then
      run.stop(('%s:%d: a row needs an archetype, and a key such as "PAPER|SOURCE|CONDITION"'):format(path, line))
    end
    table.insert(all, { key = text.trim(fields.key), digest = papers.text(fields.digest), row = row, fields = fields })
  end
  return all
end

---The study's ideas, and then the saved rows of any that it no longer has.
---@param flags table
---@return table[]
local function items_to_write(flags)
  model = llm.open(flags.provider)
  digest = asking.digest(model, { prompts.archetype, SCHEMA, blinding.rules })
  saved, outlines = ledger.open(flags.archetypes, read, digest, flags.redo), collection.outlines(flags.papers_dir)
  local annotated = fs.exists(flags.annotations) and annotations.read(flags.annotations, true) or nil
  local items, has_idea = collection.ideas(outlines, episodes.load(flags.runs_dir), annotated), {}
  for _, collected in ipairs(items) do
    local known = saved.current[collected.id]
    if known and known.row.idea_digest and known.row.idea_digest ~= asking.fingerprint(collected.idea) then
      saved:retire(collected.id)
    end
    has_idea[collected.id] = true
  end
  for _, known in ipairs(saved.all) do
    items[#items + 1] = not has_idea[known.key] and saved.current[known.key] == known and { id = known.key } or nil
  end
  return items
end

---@param collected ideas.Collected
---@param flags table
---@return string
local function write(collected, flags)
  local user = prompts.fill(prompts.archetype.user, blinding.of(collected, outlines[collected.paper_id]))
  local request = { system = prompts.archetype.system, user = user, schema = SCHEMA, max_tokens = flags.max_tokens }
  local archetype = text.trim(asking.for_value(model, request, function(value)
    return #text.words(value.archetype) < FEWEST_WORDS and ("the archetype is no sentence: %q"):format(value.archetype)
      or nil
  end).archetype)
  saved:add({
    key = collected.id,
    archetype = archetype,
    model = model.name,
    digest = digest,
    idea_digest = asking.fingerprint(collected.idea),
  })
  return archetype
end

---@type warrant.Experiment
return {
  about = "Reduce each idea to its underlying move, and find which moves models favour",
  flags = {
    provider = { help = "the model that writes the missing archetypes; with none, the saved ones are analysed" },
    max_tokens = asking.flags.max_tokens,
    redo = { default = false, help = "replace the archetypes made with another prompt or model" },
    archetypes = { default = DEFAULT_FILE, help = "rows of {key, archetype}" },
    clusters = { default = 30, type = "integer", min = 1 },
    into = { help = "the folder for CSV files [default: the run's own]" },
    papers_dir = places.flags.papers_dir,
    runs_dir = places.flags.runs_dir,
    annotations = places.flags.annotations,
  },

  items = function(flags)
    if flags.provider then
      return items_to_write(flags)
    end
    local is_missing, items = not fs.exists(flags.archetypes), {}
    if is_missing and not (flags.archetypes == DEFAULT_FILE and places.is_sample(flags.papers_dir)) then
      run.stop(flags.archetypes .. " does not exist; give --provider to have a model write it")
    end
    for position, known in ipairs(read(is_missing and SAMPLE or flags.archetypes)) do
      items[position] = { id = known.key, known = known }
    end
    return items
  end,

  row = function(item, flags)
    local known = item.known or saved.current[item.id]
    local archetype = known and known.fields.archetype or write(item, flags)
    local paper_id, source = item.id:match("^(.+)|([^|]+)|[^|]*$")
    local family, verb = families.of(archetype)
    return {
      key = item.id,
      paper_id = paper_id,
      source = annotations.source(source),
      archetype = archetype,
      family = family,
      verb = verb,
    }
  end,
  group = "paper_id",

  finish = function(rows, flags)
    local archetypes = {}
    for _, row in ipairs(rows) do
      archetypes[#archetypes + 1] = ledger.is_done(row) and row or nil
    end
    if #archetypes == 0 then
      run.stop("there is no archetype to analyse")
    end
    local folder = flags.into or run.dir()
    local sheets =
      { operations.enrichment(groups.of(archetypes, false)), operations.clusters(archetypes, flags.clusters) }
    run.record({ enrichment = sheet.flat(sheets[1]), clusters = sheet.flat(sheets[2]), folder = folder })
    local shown = sheet.publish(sheets, folder)
    run.log("the CSV files are in " .. folder)
    return shown .. "\n" .. (operations.unplaced_verbs(archetypes) or "")
  end,

  metrics = {
    placed_rate = metrics.mean(function(row)
      return row.family ~= families.other
    end),
  },
}
