local annotations = require("ideas.annotations")
local archetypes = require("ideas.archetypes")
local asking = require("ideas.asking")
local blinding = require("ideas.blinding")
local collection = require("ideas.collection")
local families = require("ideas.families")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local holdings = require("ideas.holdings")
local intake = require("warrant.intake")
local ledger = require("ideas.ledger")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local operations = require("ideas.analysis.operations")
local places = require("ideas.places")
local prompts = require("ideas.prompts")
local run = require("warrant.run")
local selection = require("ideas.analysis.selection")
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

---@type warrant.Llm, string, ideas.Ledger, table<string, ideas.Outline>, ideas.Collected[]
local model, digest, saved, outlines, ideas

---The episodes and papers that have no idea.
---@type ideas.Authored[]
local failed = {}

---@param flags table
---@return ideas.Annotated[]
local function annotated_ideas(flags)
  local may_be_torn = intake.format(flags.annotations) == "jsonl" and not intake.is_array(flags.annotations)
  return fs.exists(flags.annotations) and annotations.read(flags.annotations, may_be_torn) or {}
end

---@param known ideas.Saved
---@return table
local function saved_item(known)
  return { id = known.key, paper_id = known.paper_id, source = known.source, known = known }
end

---The study's ideas, and then the saved rows of any that came from elsewhere.
---@param flags table
---@return table[]
local function items_to_write(flags)
  model = llm.open(flags.provider)
  digest = asking.digest(model, { prompts.archetype, SCHEMA, blinding.rules })
  local lock, held, annotated = ledger.lock(flags.archetypes), holdings.load(flags, "shown"), annotated_ideas(flags)
  outlines, ideas = held.outlines, collection.ideas(held, annotated)
  holdings.add_annotated(held, annotated)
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
  local items, is_listed = {}, {}
  for position, collected in ipairs(ideas) do
    items[position], is_listed[collected.id] = collected, true
  end
  for _, known in ipairs(saved.all) do
    local counts = saved.current[known.key] == known and not holdings.is_placeholder(held, known, archetypes.is_of)
    if counts and not is_listed[known.key] then
      items[#items + 1], is_listed[known.key] = saved_item(known), true
    end
  end
  for _, authored in ipairs(selection.failed(held)) do
    failed[#failed + 1] = not is_listed[annotations.key(authored)] and authored or nil
  end
  local placeholders = holdings.report_placeholders(held, saved.all, archetypes.is_of)
  run.record({ left_out = { placeholders = placeholders, no_idea = #failed } })
  return items
end

---The saved rows, and then the ideas that have none.
---@param flags table
---@return table[]
local function saved_items(flags)
  local is_missing, is_named = not fs.exists(flags.archetypes), places.is_named(flags.archetypes, DEFAULT_FILE)
  if is_missing and (is_named or not places.is_empty(flags)) then
    run.stop(flags.archetypes .. " does not exist; give --provider to have a model write it")
  end
  local held, items = holdings.load(flags, "analysed"), {}
  holdings.add_annotated(held, annotated_ideas(flags))
  local all = archetypes.read(is_missing and SAMPLE or flags.archetypes)
  local chosen = selection.of(held, all, archetypes.is_of, is_named)
  for position, known in ipairs(chosen.rows) do
    items[position] = saved_item(known)
  end
  for _, authored in ipairs(chosen.pending) do
    local key = authored.key or annotations.key(authored)
    table.insert(items, { id = key, paper_id = authored.paper_id, source = authored.source })
  end
  if #chosen.pending > 0 then
    run.warn(("ideas with no archetype, which count as lost: %d"):format(#chosen.pending))
  end
  failed = chosen.failed
  run.record({ left_out = chosen.left_out })
  return items
end

---@param flags table
local function check_sheets(flags)
  for _, name in ipairs(flags.into and operations.sheet_names or {}) do
    run.check_output("--into", sheet.path(flags.into, name), { flags.archetypes, flags.annotations })
  end
end

---@param collected ideas.Collected
---@param flags table
---@return string
local function write(collected, flags)
  local user = template.fill(prompts.archetype.user, blinding.of(collected, outlines[collected.paper_id]))
  local schema = model.provider == "local" and LOCAL_SCHEMA or SCHEMA
  local request = { system = prompts.archetype.system, user = user, schema = schema, max_tokens = flags.max_tokens }
  local value, _, served = asking.for_value(model, request, function(given)
    return #text.words(given.archetype) < FEWEST_WORDS and ("the archetype is no sentence: %q"):format(given.archetype)
      or nil
  end)
  local archetype = text.trim(value.archetype)
  saved:add(collected.id, {
    key = collected.id,
    archetype = archetype,
    archetype_digest = asking.fingerprint(archetype),
    model = model.name,
    served_model = served,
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
    check_sheets(flags)
    return flags.provider and items_to_write(flags) or saved_items(flags)
  end,

  row = function(item, flags)
    local known = item.known or flags.provider and saved.current[item.id]
    local archetype = known and known.fields.archetype or flags.provider and write(item, flags)
    if not archetype then
      return {}
    end
    local family, verb = families.of(archetype)
    return { archetype = archetype, family = family, verb = verb }
  end,

  identify = function(item)
    return { key = item.id, paper_id = item.paper_id, source = item.source }
  end,
  group = "paper_id",

  finish = function(rows, flags)
    if saved then
      saved:close(ideas)
    end
    local done, lost, is_whole = {}, table.move(failed, 1, #failed, 1, {}), true
    for _, row in ipairs(rows) do
      table.insert(row.family and done or lost, row)
      is_whole = is_whole and ledger.is_done(row)
    end
    if #done == 0 then
      run.stop("there is no archetype to analyse")
    end
    local folder = flags.into or run.dir()
    if not (is_whole or run.may_overwrite()) and fs.exists(sheet.path(folder, operations.sheet_names[1])) then
      run.warn(("some ideas failed, so the files in %s stay as they were"):format(folder))
      folder = run.dir()
    end
    local sheets = { operations.enrichment(groups.of(done, false, lost)), operations.clusters(done, flags.clusters) }
    run.record({ enrichment = sheet.flat(sheets[1]), clusters = sheet.flat(sheets[2]), folder = folder })
    local shown = sheet.publish(sheets, folder)
    run.log("the CSV files are in " .. folder)
    return shown .. "\n" .. (operations.unplaced_verbs(done) or "")
  end,

  metrics = {
    -- Over every idea: one with no archetype is lost.
    placed_rate = metrics.mean(function(row)
      return row.family and row.family ~= families.other
    end, { where = "key" }),
  },
}
