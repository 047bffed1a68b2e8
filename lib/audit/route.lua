---Stage 1: decides how many perspectives answer a question, and which. The judge model classes the question as SIMPLE,
---MEDIUM or COMPLEX, and rates how well each perspective of `audit.voices` fits it. Fewer are used when the machine is
---under pressure, that is, short of memory or CPU.

local json = require("warrant.json")
local system = require("warrant.system")
local voices = require("audit.voices")

---@class audit.stage.route : audit.Stage
local route = {
  name = "route",
  returns = { "complexity", "judged_complexity", "routed_perspectives", "route_notes", "pressure" },
}

---A class takes the `usual` number of best-fitting perspectives, and up to `most` if more fit well. It drops to the
---class `lower` if pressure allows fewer than `fewest`.
local CLASSES = {
  SIMPLE = { fewest = 1, usual = 1, most = 1 },
  MEDIUM = { fewest = 2, usual = 3, most = 3, lower = "SIMPLE" },
  COMPLEX = { fewest = 4, usual = 4, most = 6, lower = "MEDIUM" },
}
---A perspective fits well if the judge rates it above this.
local GOOD_FIT = 0.5
---The class to use if the judge fails.
local DEFAULT_CLASS = "MEDIUM"

---From each level of pressure on, at most `cap` perspectives answer.
local BANDS = {
  { name = "critical", from = 0.8, cap = 1 },
  { name = "high", from = 0.6, cap = 2 },
  { name = "moderate", from = 0.4, cap = 4 },
  { name = "low", from = 0, cap = math.huge },
}

---Pressure is the mean of the memory and CPU loads. Critical memory counts alone, since a busy CPU only slows a turn.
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
---@return string[] names Best fit first.
---@return integer near How many fit well.
local function ranked(nearness)
  local names, positions, near = {}, {}, 0
  for position, voice in ipairs(voices) do
    names[position], positions[voice.name] = voice.name, position
    near = near + ((nearness[voice.name] or 0) > GOOD_FIT and 1 or 0)
  end
  table.sort(names, function(a, b)
    local ahead = (nearness[a] or 0) - (nearness[b] or 0)
    return ahead > 0 or ahead == 0 and positions[a] < positions[b]
  end)
  return names, near
end

---Returns `complexity`, `judged_complexity`, `routed_perspectives`, `route_notes` and `pressure`.
---@param turn audit.Turn
---@return table<string, any>
function route.run(turn)
  local pressure, cap = pressure_now(turn.settings.pressure)
  local judged = turn:attempt("route", function()
    return turn.settings.judge:route(turn, voices)
  end)
  local wanted, notes = turn.settings.complexity or judged and judged.complexity or DEFAULT_CLASS, {}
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
