local asking = require("ideas.asking")
local backups = require("ideas.study.backups")
local json = require("warrant.json")
local llm = require("warrant.llm")
local metrics = require("warrant.metrics")
local paper_files = require("ideas.corpus.paper_files")
local papers = require("ideas.corpus.papers")
local paths = require("ideas.study.paths")
local progress = require("ideas.study.progress")
local prompts = require("ideas.prompts")
local run = require("warrant.run")
local served_model = require("ideas.study.served_model")
local substance = require("ideas.substance")
local template = require("warrant.template")
local text = require("warrant.text")

---How many characters of a paper's text the model is shown.
local LONGEST_TEXT = 30000

---What `plan` sets up for the run. It holds the lock on the corpus until the run ends.
local state = {}

---@param entry ideas.PaperFile
---@return ideas.Paper paper, table record
local function read(entry)
  local paper, errors, record = paper_files.read(entry)
  return paper or error(("%s: %s"):format(entry.path, errors[1]), 0), assert(record)
end

---Whether the user has changed an extracted idea. It is then kept, whichever model first wrote it.
---@param paper ideas.Paper
---@param origin table
---@return boolean
local function is_edited(paper, origin)
  return origin.idea_digest ~= nil and origin.idea_digest ~= asking.fingerprint(paper.idea)
end

---Lets go of the paper before the model is asked, so that the papers under way are not all in memory.
---@param entry ideas.PaperFile
---@return string
local function prompt_for(entry)
  local paper = read(entry)
  if paper.abstract == "" and not paper.full_text then
    error(entry.path .. ": the paper has neither an abstract nor a text", 0)
  end
  local body = text.span(paper.full_text or "(not available)", 0, LONGEST_TEXT)
  return template.fill(prompts.extract.user, { title = paper.title, abstract = paper.abstract, text = body })
end

---Decides for each paper whether its idea is kept or extracted.
---@param flags table
---@return table[] items
local function plan(flags)
  state.lock, state.model = paths.lock(flags.papers_dir), llm.open(flags.provider)
  state.digest = asking.digest(state.model, { prompts.extract, substance.schema, LONGEST_TEXT })
  local items, outdated = {}, 0
  for position, entry in ipairs(paper_files.list(flags.papers_dir)) do
    local paper, _, record = paper_files.read(entry)
    local origin = paper and paper.idea and assert(record).idea_origin
    local is_outdated = type(origin) == "table"
      and origin.digest ~= state.digest
      and not is_edited(assert(paper), origin)
    local complaint = paper and paper.idea and papers.idea_problem(paper.idea)
    local is_done = paper and paper.idea and not (flags.force or is_outdated or complaint and flags.redo)
    served_model.record(
      is_done and type(origin) == "table" and origin.digest == state.digest and origin.served_model or nil
    )
    items[position] = {
      id = paper and paper.paper_id or entry.path,
      entry = entry,
      idea = is_done and assert(paper).idea,
      complaint = is_done and complaint,
      -- A new sample, or the cache would give the same idea back.
      sample = type(origin) == "table" and not is_outdated and (math.tointeger(origin.sample) or 1) + 1 or 1,
    }
    outdated = outdated + (is_outdated and 1 or 0)
    if entry.sample then
      paper_files.write(entry.path, json.decode(entry.sample))
    end
  end
  if outdated > 0 and not (flags.force or flags.redo) then
    run.stop(
      ("%d papers have an idea that was extracted with another prompt or model; give --redo to replace them"):format(
        outdated
      )
    )
  end
  return items
end

---@param item table From `plan`.
---@param flags table
---@return { idea: ideas.Idea, is_new: boolean }
local function extract(item, flags)
  if item.complaint then
    error(("%s: its idea is a placeholder, which --redo replaces: %s"):format(item.entry.path, item.complaint), 0)
  elseif item.idea then
    return { idea = item.idea, is_new = false }
  end
  local request = {
    system = prompts.extract.system,
    user = prompt_for(item.entry),
    schema = substance.schema,
    max_tokens = flags.max_tokens,
    sample = item.sample,
  }
  local value, sample, served = served_model.ask(state.model, request, substance.complaint)
  local idea = substance.read(value)
  local _, record = read(item.entry)
  if type(record.idea) == "table" and json.encode(record.idea) ~= json.encode(idea) then
    backups.row("human_ideas.jsonl", { paper_id = item.id, idea = record.idea, idea_origin = record.idea_origin })
  end
  record.idea = idea
  record.idea_origin = {
    model = state.model.name,
    served_model = served,
    digest = state.digest,
    sample = sample,
    idea_digest = asking.fingerprint(idea),
  }
  paper_files.write(item.entry.path, record)
  return { idea = idea, is_new = true }
end

---@type warrant.Experiment
return {
  about = "Have a model restate each paper as the idea that its authors had",
  flags = {
    provider = asking.flags.provider,
    max_tokens = asking.flags.max_tokens,
    papers_dir = paths.flags.papers_dir,
    force = { default = false, help = "Extract every paper's idea again, even if it has one" },
    redo = {
      default = false,
      help = "Replace only placeholder ideas, and ideas extracted with another prompt or model",
    },
  },

  items = plan,
  row = extract,

  show = function(row)
    return row.is_new and ("extracted %s"):format(row.id) or nil
  end,
  volatile = { "is_new" },
  finish = function(rows)
    return progress.summary(rows, "papers have an idea")
  end,
  metrics = { idea_rate = metrics.mean(progress.is_done) },
}
