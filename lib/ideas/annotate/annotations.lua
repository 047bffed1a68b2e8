-- Reads a file of labelled ideas. A malformed row stops the run with its file and line.

local asking = require("ideas.asking")
local axes = require("ideas.axes")
local intake = require("warrant.intake")
local json = require("warrant.json")
local keys = require("ideas.study.keys")
local papers = require("ideas.corpus.papers")
local prompts = require("ideas.prompts")
local records = require("warrant.records")
local result_file = require("ideas.study.result_file")
local run = require("warrant.run")
local steering = require("ideas.steering")
local substance = require("ideas.substance")
local text = require("warrant.text")

local annotations = {}

---@class ideas.Annotation : ideas.AuthoredIdea, ideas.SavedResult
---@field key string
---@field labels? table<string, string> The primary label, by axis. Nil for an idea that has not been labelled.
---@field diagnostics table<string, integer>
---@field judge? string
local Annotation = {}

---Whether a row labels this version of the idea. A row that does not store its idea is assumed to.
---@param idea ideas.Idea
---@return boolean
function Annotation:matches(idea)
  local judged = self.idea or idea
  for _, field in ipairs(substance.fields) do
    -- A spreadsheet may have changed the line breaks.
    if judged[field] ~= idea[field] and text.normalize(judged[field]) ~= text.normalize(idea[field]) then
      return false
    end
  end
  return true
end

---@param annotation table
---@param place string
---@return table<string, string> labels, table<string, integer> diagnostics
local function read_labels(annotation, place)
  local labels, diagnostics, rated = {}, {}, intake.fields(annotation.diagnostics)
  for _, axis in ipairs(axes) do
    local primary = papers.nonblank(intake.fields(annotation[axis.name]).primary)
      or run.stop(("%s: the annotation has no %s.primary"):format(place, axis.name))
    labels[axis.name] = text.normalize(primary):gsub("[ -]", "_")
  end
  for _, diagnostic in ipairs(prompts.diagnostics) do
    local given = rated[diagnostic.key]
    local rating = math.tointeger(intake.typed(given))
    if given ~= nil and not (rating and rating >= 0 and rating <= 3) then
      run.stop(("%s: %s must be 0, 1, 2 or 3, not %s"):format(place, diagnostic.key, json.encode(given)))
    end
    diagnostics[diagnostic.key] = rating
  end
  return labels, diagnostics
end

---A digest of the labels and ratings, by which a row shows that the user has edited them.
---@param annotation table
---@return string
function annotations.label_digest(annotation)
  return asking.fingerprint({ read_labels(annotation, "the judge's reply") })
end

---A sheet may have a column for each label and rating, as `ideas.csv` has, in place of one `annotation`.
---@param fields table
---@return table? annotation Nil if it has no label.
local function from_columns(fields)
  local annotation, has_label = { diagnostics = {} }, false
  for _, axis in ipairs(axes) do
    annotation[axis.name], has_label = { primary = fields[axis.name] }, has_label or fields[axis.name] ~= nil
  end
  for _, diagnostic in ipairs(prompts.diagnostics) do
    annotation.diagnostics[diagnostic.key] = fields[diagnostic.key]
  end
  return has_label and annotation or nil
end

---@param row any
---@param place string
---@return ideas.Annotation
local function read_row(row, place)
  local fields = intake.fields(row)
  fields.annotation, fields.idea = fields.annotation or from_columns(fields), fields.idea or substance.read(fields)
  if not (records.id(fields.paper_id) and papers.nonblank(fields.source)) then
    run.stop(place .. ": an annotation's row needs a paper_id and a source")
  end
  local source = keys.source(fields.source)
  local condition = type(fields.condition) == "table" and intake.fields(fields.condition) or fields.condition
  local idea = intake.fields(fields.idea)
  local problem_of = source == keys.human and papers.idea_problem or substance.complaint
  local annotated = {
    paper_id = assert(records.id(fields.paper_id)),
    source = source,
    condition = source ~= keys.human and (steering.read(condition) or {}) or nil,
    idea = substance.read(idea),
    is_placeholder = (idea.motivation or idea.method) and problem_of(idea) ~= nil,
    diagnostics = {},
    judge = papers.nonblank(fields.judge),
    digest = papers.nonblank(fields.digest),
    is_imported = intake.boolean(fields.imported, place, "imported") or not papers.nonblank(fields.digest),
    is_pending = not fields.annotation,
    row = row,
  }
  annotated.key = keys.of(annotated)
  if fields.annotation then
    local annotation = intake.fields(fields.annotation)
    annotated.labels, annotated.diagnostics = read_labels(annotation, place)
    annotated.is_edited = fields.label_digest ~= nil and fields.label_digest ~= annotations.label_digest(annotation)
  end
  return setmetatable(annotated, { __index = Annotation })
end

---@param path string
---@param is_appended_to? boolean Skips a last line that a killed run left half-written.
---@return ideas.Annotation[] all, table<ideas.Annotation, integer> lines
function annotations.read(path, is_appended_to)
  local all, lines = {}, {}
  for row, line in result_file.rows(path, { "paper_id" }, is_appended_to) do
    table.insert(all, read_row(row, path .. ":" .. line))
    lines[all[#all]] = line
  end
  return all, lines
end

---A row for an idea, without its labels.
---@param study_idea ideas.StudyIdea
---@param digest string
---@return table
function annotations.row(study_idea, digest)
  return {
    paper_id = study_idea.paper_id,
    source = study_idea.source,
    condition = steering.stored(study_idea.condition),
    idea = study_idea.idea,
    imported = study_idea.is_imported or nil,
    digest = digest,
  }
end

return annotations
