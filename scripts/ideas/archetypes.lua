local annotations = require("ideas.annotations")
local archetypes = require("ideas.archetypes")
local asking = require("ideas.asking")
local blinding = require("ideas.blinding")
local collection = require("ideas.collection")
local families = require("ideas.families")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local holdings = require("ideas.holdings")
local intake = require("intake")
local ledger = require("ideas.ledger")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local operations = require("ideas.analysis.operations")
local places = require("ideas.places")
local prompts = require("ideas.prompts")
local run = require("warrant.run")
local sheet = require("ideas.analysis.sheet")
local template = require("warrant.template")
local text = require("warrant.text")

local DEFAULT_FILE, SAMPLE = "data/analysis/archetypes.jsonl", "data/ideas/archetypes.jsonl"
local SCHEMA = { type = "object", required = { "archetype" }, properties = { archetype = { type = "string" } } }
---A small local model gives one word, unless its decoding is held to a sentence.
local LOCAL_SCHEMA = {
  type = "object",
  required = { "archetype" },
  properties = { archetype = { type = "string", pattern = "^[A-Z][a-z]+( [A-Za-z,'-]+){3,30}\\.$" } },
}
local FEWEST_WORDS = 4

---@type warrant.Llm, string, ideas.Ledger, table<string, ideas.Outline>
local model, digest, saved, outlines

---The study's ideas, and then the saved rows of any that came from elsewhere.
---@param flags table
---@return table[]
local function items_to_write(flags)
  model = llm.open(flags.provider)
  digest = asking.digest(model, { prompts.archetype, SCHEMA, blinding.rules })
  local lock, held = ledger.lock(flags.archetypes), holdings.load(flags, "shown")
  saved = ledger.open(flags.archetypes, {
    lock = lock,
    digest = digest,
    redo = flags.redo,
    read = function(path)
      return archetypes.read(path, true)
    end,
    is_stale = function(row)
      return holdings.is_stale(held, row, archetypes.is_of)
    end,
  })
  outlines = held.outlines
  local may_be_torn = intake.format(flags.annotations) == "jsonl"
  local annotated = fs.exists(flags.annotations) and annotations.read(flags.annotations, may_be_torn) or {}
  local items, has_idea = collection.ideas(held, annotated), {}
  for _, collected in ipairs(items) do
    local known = saved.current[collected.id]
    if known and not archetypes.is_of(known, collected.idea) then
      saved:retire(collected.id)
    end
    has_idea[collected.id] = true
  end
  for _, known in ipairs(saved.all) do
    items[#items + 1] = not has_idea[known.key] and saved.current[known.key] == known and { id = known.key } or nil
  end
  return items
end

---@param flags table
---@return table[]
local function saved_items(flags)
  local is_missing, is_named, items = not fs.exists(flags.archetypes), flags.archetypes ~= DEFAULT_FILE, {}
  if is_missing and (is_named or not places.is_sample(flags.papers_dir)) then
    run.stop(flags.archetypes .. " does not exist; give --provider to have a model write it")
  end
  local all = archetypes.read(is_missing and SAMPLE or flags.archetypes)
  all = holdings.to_analyse(flags, all, archetypes.is_of, is_named)
  for _, known in ipairs(all) do
    items[#items + 1] = not known.is_pending and { id = known.key, known = known } or nil
  end
  if #items < #all then
    run.warn(("rows with an empty archetype, which are left out: %d"):format(#all - #items))
  end
  return items
end

---@param collected ideas.Collected
---@param flags table
---@return string
local function write(collected, flags)
  local user = template.fill(prompts.archetype.user, blinding.of(collected, outlines[collected.paper_id]))
  local schema = model.provider == "local" and LOCAL_SCHEMA or SCHEMA
  local request = { system = prompts.archetype.system, user = user, schema = schema, max_tokens = flags.max_tokens }
  local archetype = text.trim(asking.for_value(model, request, function(value)
    return #text.words(value.archetype) < FEWEST_WORDS and ("the archetype is no sentence: %q"):format(value.archetype)
      or nil
  end).archetype)
  saved:add(collected.id, {
    key = collected.id,
    archetype = archetype,
    model = model.name,
    digest = digest,
    imported = collected.is_imported or nil,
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
    places.must_exist(flags, "papers_dir", "runs_dir", "annotations")
    return flags.provider and items_to_write(flags) or saved_items(flags)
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
    if saved then
      saved:tidy()
    end
    local done = {}
    for _, row in ipairs(rows) do
      done[#done + 1] = ledger.is_done(row) and row or nil
    end
    if #done == 0 then
      run.stop("there is no archetype to analyse")
    end
    local folder = flags.into or run.dir()
    local sheets = { operations.enrichment(groups.of(done, false)), operations.clusters(done, flags.clusters) }
    run.record({ enrichment = sheet.flat(sheets[1]), clusters = sheet.flat(sheets[2]), folder = folder })
    local shown = sheet.publish(sheets, folder)
    run.log("the CSV files are in " .. folder)
    return shown .. "\n" .. (operations.unplaced_verbs(done) or "")
  end,

  metrics = {
    placed_rate = metrics.mean(function(row)
      return row.family ~= families.other
    end),
  },
}
