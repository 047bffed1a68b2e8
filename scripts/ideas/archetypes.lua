local archetype_items = require("ideas.analysis.archetype_items")
local archetype_tables = require("ideas.analysis.archetype_tables")
local asking = require("ideas.asking")
local families = require("ideas.families")
local fs = require("warrant.fs")
local groups = require("ideas.analysis.groups")
local metrics = require("warrant.metrics")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local run = require("warrant.run")
local sheet = require("ideas.analysis.sheet")
local summarizer = require("ideas.annotate.summarizer")

---@type ideas.ArchetypeWork
local work

---@type warrant.Experiment
return {
  about = "Reduce each idea to one sentence on its general move (its archetype), and compare authors",
  flags = {
    provider = { help = "The language model that writes missing archetypes; without it, saved ones are analysed" },
    max_tokens = asking.flags.max_tokens,
    redo = { default = false, help = "Replace the archetypes that were made with another prompt or model" },
    archetypes = { default = paths.archetypes, help = "The file of archetypes, with a key and an archetype per row" },
    clusters = { default = 30, type = "integer", min = 1, help = "How many clusters of similar archetypes to form" },
    into = { help = "The folder for CSV files [default: the run's folder]" },
    papers_dir = paths.flags.papers_dir,
    runs_dir = paths.flags.runs_dir,
    annotations = paths.flags.annotations,
  },

  items = function(flags)
    paths.must_exist(flags, "papers_dir", "runs_dir", "annotations")
    for _, name in ipairs(flags.into and archetype_tables.sheet_names or {}) do
      run.check_output("--into", sheet.path(flags.into, name), { flags.archetypes, flags.annotations })
    end
    work = flags.provider and archetype_items.to_write(flags) or archetype_items.saved(flags)
    return work.items
  end,

  row = function(item, flags)
    local known = item.known or work.saved and work.saved.current[item.id]
    local archetype = known and known.fields.archetype
    if not archetype and work.saved then
      local written = summarizer.write(work.model, item, work.paper_summaries[item.paper_id], flags.max_tokens)
      work.saved:add(item.id, written)
      archetype = written.archetype
    end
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
    if work.saved then
      work.saved:close(work.ideas)
    end
    local done, lost, is_complete = {}, table.move(work.failed, 1, #work.failed, 1, {}), true
    for _, row in ipairs(rows) do
      table.insert(row.family and done or lost, row)
      is_complete = is_complete and progress.is_done(row)
    end
    if #done == 0 then
      run.stop("there is no archetype to analyse")
    end
    local folder = flags.into or run.dir()
    if not (is_complete or run.may_overwrite()) and fs.exists(sheet.path(folder, archetype_tables.sheet_names[1])) then
      run.warn(("some ideas failed, so the files in %s stay as they were"):format(folder))
      folder = run.dir()
    end
    local sheets =
      { archetype_tables.enrichment(groups.of(done, false, lost)), archetype_tables.clusters(done, flags.clusters) }
    run.record({ enrichment = sheet.flat(sheets[1]), clusters = sheet.flat(sheets[2]), folder = folder })
    local shown = sheet.write_all(sheets, folder)
    run.log("the CSV files are in " .. folder)
    return shown .. "\n" .. (archetype_tables.unknown_verbs(done) or "")
  end,

  metrics = {
    -- Over every idea: one with no archetype is lost.
    placed_rate = metrics.mean(function(row)
      return row.family and row.family ~= families.other
    end, { where = "key" }),
  },
}
