---Hides from the judge model who wrote an idea, how it was steered, and which paper it belongs to. It masks the paper's
---title and id, the model's name and the name of every label. Any change to your copy of this file, even to a comment,
---makes saved labels and archetypes out of date.

local asking = require("ideas.asking")
local axes = require("ideas.axes")
local leaks = require("ideas.leaks")
local phrases = require("ideas.phrases")
local steering = require("ideas.steering")

local blinding = {}

---Raise this when a change to the shipped file, or to `ideas.phrases`, changes what a judge is shown.
local REVISION = 1

---Adds the ways in which prose may spell a label, such as "failure/risk gap" and "failure and risk gaps".
---@param keys string[]
---@param label string
local function add_spellings(keys, label)
  local spellings = { label }
  for position in label:gmatch("()_") do
    local place = position --[[@as integer]]
    for _, word in ipairs({ "and", "or" }) do
      table.insert(spellings, label:sub(1, place) .. word .. label:sub(place))
    end
  end
  for _, spelling in ipairs(spellings) do
    for _, ending in ipairs({ "", "s", "es" }) do
      table.insert(keys, phrases.key(spelling .. ending))
    end
    keys[#keys + 1] = spelling:find("y$") and phrases.key(spelling:sub(1, -2) .. "ies") or nil
  end
end

---Labels are masked in the human ideas too, so that all ideas are judged alike.
local LABELS = {}
for _, axis in ipairs(axes) do
  for _, label in ipairs(axis.keys) do
    add_spellings(LABELS, label)
  end
end

---Everything that decides what is masked. Saved labels and archetypes hold a digest of this, to tell when they are out
---of date.
blinding.rules = { REVISION, phrases.mask, LABELS, asking.edit_of("ideas.blinding") }

---An idea as the judge sees it, with `[...]` in place of each revealing phrase.
---@param study_idea ideas.StudyIdea Has `idea`, `paper_id`, `source` (the model, or "human") and `condition`.
---@param summary? ideas.PaperSummary Has the paper's `title`. Nil if the corpus lacks the paper.
---@return { motivation: string, method: string }
function blinding.of(study_idea, summary)
  local giveaways = leaks.names({ title = summary and summary.title or "", paper_id = study_idea.paper_id })
  table.move(LABELS, 1, #LABELS, #giveaways + 1, giveaways)
  if study_idea.condition then
    table.insert(giveaways, phrases.key(steering.name(study_idea.condition)))
    -- A name of one short word, such as "model", would be found in any text.
    giveaways[#giveaways + 1] = study_idea.source:find("%a.*[%d%p]") and phrases.key(study_idea.source) or nil
    -- The taxonomy may no longer have the labels that this idea was steered toward.
    for _, label in pairs(study_idea.condition) do
      add_spellings(giveaways, label)
    end
  end
  return {
    motivation = phrases.masked(study_idea.idea.motivation, giveaways),
    method = phrases.masked(study_idea.idea.method, giveaways),
  }
end

return blinding
