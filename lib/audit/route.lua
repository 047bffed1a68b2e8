---Stage 1: how many perspectives the question needs, and which.

local json = require("warrant.json")
local system = require("warrant.system")
local voices = require("audit.voices")

---@class audit.stage.route : audit.Stage
local route = {
  name = "route",
  returns = { "complexity", "judged_complexity", "routed_perspectives", "route_notes", "pressure" },
}

---A class takes its `usual` count of the nearest perspectives, and up to its `most` of those that are near.
local CLASSES = {
  SIMPLE = { fewest = 1, usual = 1, most = 1 },
  MEDIUM = { fewest = 2, usual = 3, most = 3, lower = "SIMPLE" },
  COMPLEX = { fewest = 4, usual = 4, most = 6, lower = "MEDIUM" },
}
local NEAR = 0.5
local UNJUDGED = "MEDIUM"

---Pressure caps the count. A class whose fewest is past the cap is lowered.
local BANDS = {
  { name = "critical", from = 0.8, cap = 1 },
  { name = "high", from = 0.6, cap = 2 },
  { name = "moderate", from = 0.4, cap = 4 },
  { name = "low", from = 0, cap = math.huge },
}

---The mean of the two loads, but memory alone once that is critical: a busy CPU only slows a turn.
---@param given? number
---@return { level: number, band: string, memory: any, cpu: any } pressure, number cap
local function pressure_now(given)
  local pressure = { level = given, memory = json.null, cpu = json.null }
  if not given then
    local load = system.load()
    pressure.memory, pressure.cpu = load.memory, load.cpu
    pressure.level = math.max((load.memory + load.cpu) / 2, load.memory >= BANDS[1].from and load.memory or 0)
  end
  local position = 1
  while pressure.level < BANDS[position].from do
    position = position + 1
  end
  pressure.band = BANDS[position].name
  return pressure, BANDS[position].cap
end

---@param nearness table<string, number>
---@return string[] names Nearest first.
---@return integer near
local function ranked(nearness)
  local names, places, near = {}, {}, 0
  for position, voice in ipairs(voices) do
    names[position], places[voice.name] = voice.name, position
    near = near + ((nearness[voice.name] or 0) > NEAR and 1 or 0)
  end
  table.sort(names, function(a, b)
    local ahead = (nearness[a] or 0) - (nearness[b] or 0)
    return ahead > 0 or ahead == 0 and places[a] < places[b]
  end)
  return names, near
end

---@param turn audit.Turn
---@return table<string, any>
function route.run(turn)
  local pressure, cap = pressure_now(turn.settings.pressure)
  local judged = turn:attempt("route", function()
    return turn.settings.judge:route(turn, voices)
  end)
  local wanted, notes = turn.settings.complexity or judged and judged.complexity or UNJUDGED, {}
  notes[#notes + 1] = turn.settings.complexity and "the class was given with --complexity"
  notes[#notes + 1] = not judged and "the judge failed, so the perspectives are the first in their list" or nil

  local names, near = ranked(judged and judged.nearness or {})
  local wanted_count = math.min(math.max(near, CLASSES[wanted].usual), CLASSES[wanted].most, #names)
  local complexity, count = wanted, math.min(wanted_count, cap)
  while CLASSES[complexity].fewest > cap do
    complexity = CLASSES[complexity].lower
  end
  if count < wanted_count then
    local form = "%s pressure (%.2f) made it %s with %d of %d perspectives"
    table.insert(notes, form:format(pressure.band, pressure.level, complexity, count, wanted_count))
  end
  return {
    complexity = complexity,
    judged_complexity = judged and judged.complexity or json.null,
    routed_perspectives = table.move(names, 1, count, 1, {}),
    route_notes = notes,
    pressure = pressure,
  }
end

return route
