---Takes out of an idea the words by which it could tell on its author, its steering or its paper.

local asking = require("ideas.asking")
local axes = require("ideas.axes")
local leaks = require("ideas.leaks")
local phrases = require("ideas.phrases")
local steering = require("ideas.steering")

local blinding = {}

---Raise it when a change here, or in `ideas.phrases`, changes what a judge is shown.
local REVISION = 1

---Adds a label as prose spells it: "failure/risk gap", "failure and risk gaps".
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

---Masked in every idea, people's too, so that all are judged alike.
local LABELS = {}
for _, axis in ipairs(axes) do
  for _, label in ipairs(axis.keys) do
    add_spellings(LABELS, label)
  end
end

---For the digest of work that is done on blinded ideas.
blinding.rules = { REVISION, phrases.mask, LABELS, asking.edit_of("ideas.blinding") }

---@param collected ideas.StudyIdea
---@param outline? ideas.PaperSummary
---@return { motivation: string, method: string }
function blinding.of(collected, outline)
  local giveaways = leaks.names({ title = outline and outline.title or "", paper_id = collected.paper_id })
  table.move(LABELS, 1, #LABELS, #giveaways + 1, giveaways)
  if collected.condition then
    table.insert(giveaways, phrases.key(steering.name(collected.condition)))
    -- A name of one short word, such as "model", would be found in any text.
    giveaways[#giveaways + 1] = collected.source:find("%a.*[%d%p]") and phrases.key(collected.source) or nil
    -- Its own labels may have left the taxonomy.
    for _, label in pairs(collected.condition) do
      add_spellings(giveaways, label)
    end
  end
  return {
    motivation = phrases.masked(collected.idea.motivation, giveaways),
    method = phrases.masked(collected.idea.method, giveaways),
  }
end

return blinding
