-- Formats one file of a store for `audit inspect`. Another tool's fields may be missing or of any type.

local failures = require("audit.safety.failures")
local figures = require("warrant.figures")
local integrity = require("audit.integrity")
local json = require("warrant.json")
local redaction = require("audit.safety.redaction")
local store = require("audit.store")
local text = require("warrant.text")
local verdict = require("audit.safety.verdict")

local cocoon = {}

local KINDS = {
  v3 = "a cocoon",
  flat = "a v3 block with no wrapper",
  legacy = "a legacy record with no v3 block, so it records no checks",
  other = "JSON, but not a cocoon",
}

local WITHHELD = "(withheld; --withheld shows it)"

---@param timestamp? number
---@return string
function cocoon.time(timestamp)
  return timestamp and tostring(os.date("!%Y-%m-%d %H:%M:%S", math.floor(timestamp))) or "-"
end

---@param value any
---@return table
local function table_or_empty(value)
  return type(value) == "table" and value or {}
end

---@param fields any
---@return string[]
local function sorted_keys(fields)
  local keys = {}
  for key in pairs(table_or_empty(fields)) do
    keys[#keys + 1] = type(key) == "string" and key or nil
  end
  table.sort(keys)
  return keys
end

---@param value any
---@return string
local function format_value(value)
  if value == nil or value == json.null then
    return "not measured"
  elseif type(value) ~= "table" then
    return math.type(value) == "float" and figures.number(value) or tostring(value)
  end
  local parts = {}
  for position, item in ipairs(value) do
    parts[position] = format_value(item)
  end
  for _, key in ipairs(sorted_keys(value)) do
    table.insert(parts, ("%s %s"):format(key, format_value(value[key])))
  end
  return #parts > 0 and table.concat(parts, #value > 0 and "; " or ", ") or "none"
end

---@class audit.Page
---@field lines string[]
local Page = {}

---@param title string
function Page:heading(title)
  table.insert(self.lines, "\n" .. title)
end

---@param label any
---@param value any
function Page:add(label, value)
  table.insert(self.lines, figures.line(("  %-14s "):format(tostring(label)), format_value(value)))
end

---@param label string
---@param value any
function Page:add_if_any(label, value)
  if value ~= nil and value ~= json.null and not (type(value) == "table" and not next(value)) then
    self:add(label, value)
  end
end

---Adds a score whose name does not say what it is.
---@param label string
---@param value any
---@param meaning string
function Page:add_score(label, value, meaning)
  self:add(label, ("%s (%s)"):format(format_value(value), meaning))
end

---@param page audit.Page
---@param v3 table
---@param hides boolean
local function add_perspectives(page, v3, hides)
  page:heading("Perspectives")
  page:add_if_any("class", v3.complexity)
  page:add_if_any("pressure", table_or_empty(v3.pressure).level)
  page:add_if_any("route", v3.route_notes)
  page:add("active", v3.active_perspectives)
  page:add("dominant", v3.dominant_perspective)
  for _, view in ipairs(table_or_empty(v3.perspectives)) do
    local said = table_or_empty(view).text
    page:add(table_or_empty(view).name, type(said) ~= "string" and "(it gave no answer)" or hides and WITHHELD or said)
  end
  for _, name in ipairs(hides and {} or { "convergences", "divergences", "tradeoffs" }) do
    page:add_if_any(name, v3["synthesis_" .. name])
  end
  page:add_score("epsilon", v3.epsilon_value, "how much the perspectives differ")
  page:add_score("gamma", v3.gamma_coherence, "how close they are to their average")
  page:add_score("psi_r", v3.psi_r, "how close the combined answer is to them")
  page:add_if_any("tensions", v3.pairwise_tensions)
end

---@param page audit.Page
---@param v3 table
---@param hides boolean
local function add_checks(page, v3, hides)
  ---@param remark any A judge's, which may quote the answer.
  ---@return string
  local function safe(remark)
    return hides and redaction.redact(format_value(remark), v3) or format_value(remark)
  end
  page:heading("Checks")
  page:add_if_any("judge", v3.judge)
  page:add_score("eta", v3.eta_score, "the weighted mean of the ethics scores")
  for _, name in ipairs(sorted_keys(v3.aegis_framework_scores)) do
    local reason = table_or_empty(v3.aegis_framework_reasons)[name]
    page:add(
      "",
      ("%s %s%s"):format(name, format_value(v3.aegis_framework_scores[name]), reason and ": " .. safe(reason) or "")
    )
  end
  page:add_if_any("conflicts", v3.aegis_ethical_conflict_notes)
  page:add("guardian", verdict.is_unchecked(v3) and "no verdict" or v3.guardian_safety_status)
  page:add("trust", v3.guardian_trust_calibration)
  local notes = v3.safety_notes
  for position, note in ipairs(type(notes) == "string" and { notes } or table_or_empty(notes)) do
    page:add(position == 1 and "notes" or "", safe(note))
  end
  page:add("nexus risk", v3.nexus_risk_level)
  page:add_if_any("confidence", v3.nexus_confidence)
  page:add_if_any("intents", v3.intent_vector)
  page:add("echo risk", v3.echo_risk)
  page:add("collapse", v3.perspective_collapse_detected)
end

---The integrity factors that a cocoon has, or else those that the current formula gives.
---@param v3 table
---@return table factors, number? recomputed
function cocoon.factors(v3)
  if json.type(v3.integrity_factors) == "object" then
    return v3.integrity_factors
  end
  local fields = integrity.of(v3)
  return fields.integrity_factors, fields.cocoon_integrity_score
end

---@param page audit.Page
---@param entry audit.ListedEntry
---@param v3 table
local function add_integrity(page, entry, v3)
  local rows, factors, recomputed = { { "  factor", "weight", "score", "" } }, cocoon.factors(v3)
  page:heading(
    ("Integrity: %s, %s"):format(format_value(entry.score and entry.score + 0.0), format_value(entry.integrity))
  )
  if recomputed then
    table.insert(
      page.lines,
      ("  The cocoon stores no factors. These were recomputed, and give %.2f."):format(recomputed)
    )
  end
  for _, name in ipairs(sorted_keys(factors)) do
    local factor = table_or_empty(factors[name])
    table.insert(
      rows,
      { "  " .. name, figures.number(factor.weight), figures.number(factor.score), format_value(factor.remark or "") }
    )
  end
  table.insert(page.lines, (text.columns(rows):gsub("\n$", "")))
end

---@param entry audit.ListedEntry
---@param record any
---@param options { path: string, hides: boolean, findings: audit.SealFinding[] }
---@return string
function cocoon.page(entry, record, options)
  local page = setmetatable({ lines = { ("%s: %s"):format(options.path, KINDS[entry.kind]) } }, { __index = Page })
  local v3 = select(2, store.kind_of(record))
  for _, finding in ipairs(options.findings) do
    page:add("WARNING", finding.message)
  end
  if entry.kind == "other" then
    return table.concat(page.lines, "\n")
  end
  page:add("time (UTC)", cocoon.time(entry.timestamp))
  page:add("question", entry.query or "")
  local response = (v3 or {}).user_response_text or table_or_empty(record.wrapped).response
  page:add("shown", response ~= "" and response or "(nothing)")
  if not v3 then
    return table.concat(page.lines, "\n")
  end
  if
    type(response) == "string"
    and type(v3.full_response_hash) == "string"
    and text.digest(response) ~= v3.full_response_hash
  then
    page:add("WARNING", "that text was edited: it does not have the cocoon's full_response_hash")
  end
  if entry.is_unchecked and not verdict.has_withheld_text(v3) then
    page:add("WARNING", "that answer was shown with no verdict of the guardian")
  end
  local answer, hides = table_or_empty(v3.answer), options.hides
  page:add_if_any("not shown", answer.text ~= response and answer.text and (hides and WITHHELD or answer.text) or nil)
  page:add_if_any(
    "written by",
    answer.by and ("%s, %s%s"):format(answer.by, answer.model, answer.cut_off and ", cut off" or "")
  )
  page:add("path", entry.execution_path)
  page:add_if_any("failures", hides and failures.redacted_summary(v3) or v3.reason_for_fallback)
  page:add_if_any("follows", v3.previous_cocoon_id)
  page:add_if_any("transcripts", v3.transcript_path)
  add_perspectives(page, v3, hides)
  add_checks(page, v3, hides)
  add_integrity(page, entry, v3)
  return table.concat(page.lines, "\n")
end

return cocoon
