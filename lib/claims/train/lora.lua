---The rank, alpha and targets of the adapter that `claims train` makes.

local adapters = require("claims.train.adapters")
local fs = require("warrant.fs")
local run = require("warrant.run")

local lora = {}

---They are not the flags' defaults, so that a flag which was given can be told from one which was not.
lora.usual = { rank = 16, alpha = 32.0, targets = { "q", "k", "v", "o" } }

---Each flag, and its name in PEFT's config.
local SETTINGS = { { "rank", "r" }, { "alpha", "lora_alpha" }, { "targets", "target_modules" } }

---One text for all ways to write a setting: 32 and 32.0, or `v,q` and PEFT's `q_proj, v_proj`.
---@param value any
---@return string?
local function spelt(value)
  if type(value) ~= "table" then
    return type(value) == "number" and ("%g"):format(value) or nil
  end
  local names, seen = {}, {}
  for _, target in ipairs(value) do
    local name = tostring(target):lower():match("[^.]*$"):gsub("_proj$", "")
    names[#names + 1], seen[name] = not seen[name] and name or nil, true
  end
  table.sort(names)
  return table.concat(names, ",")
end

---An adapter that training starts from keeps its own settings, so a flag that asks for others is a usage error.
---@param flags table
---@param start string A PEFT folder, or a checkpoint on Tinker, whose settings cannot be seen.
function lora.check_against(flags, start)
  local path = fs.join(start, "adapter_config.json")
  local config = fs.exists(path) and adapters.read_state(path) or {}
  for _, setting in ipairs(SETTINGS) do
    local name, key = table.unpack(setting)
    local asked, own = spelt(flags[name]), spelt(config[key])
    if asked and not own then
      run.warn(("--%s is not used, since %s keeps its own"):format(name, start))
    elseif asked and asked ~= own then
      local form = "--%s is %s, and that of %s is %s; leave out --%s or --adapter"
      run.misuse(form:format(name, asked, start, own, name))
    end
  end
end

return lora
