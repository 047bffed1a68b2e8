-- Compares the quantities of a claim with those of a passage. A small model cannot tell that 2 kg is 2,000 g, or that
-- 5 pm is 17:00, so the two are reworded to spell them alike.

local lists = require("claims.lists")
local number_words = require("claims.number_words")
local numbers = require("claims.numbers")

local quantities = {}

---For each kind of quantity, its units with their size in the first.
local KINDS = {
  mass = "g gram gramme 1; kg kilogram kilo 1e3; mg milligram 1e-3; mcg µg μg microgram 1e-6; tonne 1e6; lb 453.592",
  length = "m metre meter 1; km kilometre kilometer 1e3; cm centimetre centimeter 1e-2; mm millimetre millimeter 1e-3; "
    .. "mile 1609.344; ft foot feet 0.3048; inch inche 0.0254",
  volume = "l L litre liter 1; ml mL millilitre milliliter 1e-3",
  time = "second sec 1; minute min 60; hour hr h 3600; day 86400; week 604800",
  months = "month 1; year 12; decade 120",
}
local FACTORS = { thousand = 1e3, million = 1e6, billion = 1e9, bn = 1e9, trillion = 1e12 }

local MONEY_FACTORS = { k = 1e3, K = 1e3, m = 1e6, M = 1e6, B = 1e9 }
local ROUGHLY = { about = true, around = true, roughly = true, approximately = true }

local UNITS = {}
for kind, all in pairs(KINDS) do
  for names, size in all:gmatch("([^;]+) ([%d.e-]+)") do
    for name in names:gmatch("%S+") do
      UNITS[name] = { kind = kind, size = tonumber(size) }
    end
  end
end

---@class claims.Quantity
---@field first integer Its first byte.
---@field last integer
---@field number number As written.
---@field value number In the first unit of its kind.
---@field margin number What rounding to its last digit may have changed.
---@field kind? string
---@field has_half? boolean It is a time with am or pm.

---@param content string
---@return claims.Quantity[] times, string rest The text with them blanked out.
local function times_of_day(content)
  local times = {}
  local rest = content:gsub(
    "()%f[%w.](%d%d?)(:?%d?%d?)%f[%D]( ?[aApP]?%.?[mM]?)()",
    function(first, hour, minute, after, stop)
      local half = after:lower():match("^ ?([ap])%.?m$")
      half = not content:find("^%a", stop) and half
      if not (half or minute:find("^:%d")) or minute:find("^%d") or tonumber(hour) > 24 then
        return nil
      end
      local hours = half and tonumber(hour) % 12 + (half == "p" and 12 or 0) or tonumber(hour) % 24
      local value, length = 60 * hours + (tonumber(minute:sub(2)) or 0), #hour + #minute + (half and #after or 0)
      table.insert(times, {
        first = first,
        last = first + length - 1,
        number = tonumber(hour),
        value = value,
        margin = 0,
        kind = "clock",
        has_half = half and true,
      })
      return (" "):rep(length) .. (half and "" or after)
    end
  )
  return times, rest
end

---@param content string
---@return claims.Quantity[] # In order.
function quantities.find(content)
  local found, rest = times_of_day(content)
  for _, number in ipairs(numbers.find(rest)) do
    local last, size, kind = number.first + #number.written - 1, 1, nil
    for _ = 1, 2 do
      local word, stop = rest:match("^[ -]?([%a\xC2\xB5\xCE\xBC]+)()", last + 1)
      -- A symbol has one case, so 5G is no mass. km2 and km/h are other units than km.
      word = word and not rest:find("^[%d/^\xB2\xB3]", stop) and (#word > 2 and word:lower() or word) or ""
      local is_money = rest:sub(math.max(number.first - 3, 1), number.first - 1):find("[$\xA3\xAC]$")
      local factor = FACTORS[word] or is_money and MONEY_FACTORS[word]
      local unit = not is_money and (UNITS[word] or #word > 2 and UNITS[(word:gsub("s$", ""))])
      if not kind and (unit or factor) then
        last, size, kind = stop - 1, size * (unit and unit.size or factor), unit and unit.kind or nil
      end
    end
    local margin = 0.5 * 10 ^ -number.decimals * size
    table.insert(found, {
      first = number.first,
      last = last,
      number = number.value,
      value = number.value * size,
      margin = margin,
      kind = kind,
    })
  end
  table.sort(found, function(a, b)
    return a.first < b.first
  end)
  return found
end

---Rounding may not hide more than this share of a converted value, or 1 hour would stand for 35 minutes.
local MOST_ROUNDING = 0.05

---@param own claims.Quantity
---@param stated claims.Quantity[]
---@return claims.Quantity? match, boolean? is_spelt_alike
local function match_of(own, stated)
  local converted
  for _, other in ipairs(stated) do
    local distance = math.abs(own.value - other.value)
    local is_near = own.kind == other.kind and distance <= math.min(own.margin, MOST_ROUNDING * own.value) * (1 + 1e-9)
    local is_same_time = own.kind == "clock"
      and other.kind == "clock"
      and not (own.has_half and other.has_half)
      and distance == 720
    -- In "5 to 10 mg" the unit of the 5 is not beside it.
    if
      own.number == other.number
      and (is_near or is_same_time or own.kind ~= other.kind and not (own.kind and other.kind))
    then
      return other, true
    end
    converted = converted or is_near and other or nil
  end
  return converted, converted and (own.kind == "clock" or own.value / own.number == converted.value / converted.number)
end

---If a claim has times with am or pm, the times of a 24-hour clock in its passage are written so too.
---@param claim string
---@param passage string
---@return string
function quantities.with_clock_of(claim, passage)
  local parts, at, has_halves = {}, 1, false
  for _, time in ipairs((times_of_day(claim))) do
    has_halves = has_halves or time.has_half == true
  end
  local times, has_24_hours = has_halves and times_of_day(passage) or {}, false
  for _, time in ipairs(times) do
    -- Without such a time, 9:00-5:00 may well end in the afternoon.
    has_24_hours = has_24_hours or not time.has_half and (time.number > 12 or time.number == 0)
  end
  for position, time in ipairs(has_24_hours and times or {}) do
    local hour, minute = time.value // 60, time.value % 60
    local is_in_range = false
    for _, other in pairs({ times[position - 1], times[position + 1] }) do
      local between = passage:sub(math.min(time.last, other.last) + 1, math.max(time.first, other.first) - 1)
      is_in_range = is_in_range or not other.has_half and between:find("^ ?%- ?$") ~= nil
    end
    if not time.has_half and (time.number > 12 or is_in_range) and not passage:find("^:", time.last + 1) then
      local written = ("%d%s %s"):format(
        (hour - 1) % 12 + 1,
        minute > 0 and (":%02d"):format(minute) or "",
        hour < 12 and "am" or "pm"
      )
      table.insert(parts, passage:sub(at, time.first - 1):gsub("^%-$", " to ") .. written)
      at = time.last + 1
    end
  end
  return table.concat(parts) .. passage:sub(at)
end

---As in "[3, 7]" and "(Lee et al., 2015)".
---@param claim string
---@param quantity claims.Quantity
---@return boolean
local function is_in_citation(claim, quantity)
  local before = claim:sub(math.max(quantity.first - 80, 1), quantity.first - 1)
  local is_year = quantity.number >= 1900 and quantity.number < 2100
  return (before:find("%[[^%]]*$") or is_year and (before:find("%([^)]*%u[^)]*$") or before:find(" al%.,? %(?$")))
      and true
    or false
end

---Returns the claim with the passage's spelling of each quantity that both have, and how many only the claim has.
---@param claim string
---@param passage string
---@return string aligned, integer missing
function quantities.align(claim, passage)
  local parts, at, missing, own = {}, 1, 0, quantities.find(claim)
  local stated = own[1] and quantities.find(passage) or {}
  local in_words
  for _, quantity in ipairs(own) do
    local match, is_spelt_alike = match_of(quantity, stated)
    -- "More than 2 kg" must not become "more than 1,910 g".
    local is_rough =
      ROUGHLY[claim:sub(math.max(quantity.first - 20, 1), quantity.first - 1):lower():match("(%a+) %p?$") or ""]
    local is_equal = match and (is_rough or math.abs(match.value - quantity.value) <= 1e-9 * quantity.value)
    if match and is_equal and not is_spelt_alike and quantity.first >= at then
      table.insert(parts, claim:sub(at, quantity.first - 1) .. passage:sub(match.first, match.last))
      at = quantity.last + 1
    elseif not match and not is_in_citation(claim, quantity) then
      in_words = in_words
        or lists.map(number_words.values(passage), function(value)
          return { value = value }
        end)
      missing = missing + (numbers.is_among({ value = quantity.number, decimals = 9 }, in_words) and 0 or 1)
    end
  end
  return table.concat(parts) .. claim:sub(at), missing
end

return quantities
