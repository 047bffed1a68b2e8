-- Makes pairs by rule: a JSON record of a place or a product, and a sentence about it that is right or has one fault.
-- The module is a function, which draws from `math.random`.

local json = require("warrant.json")

---@generic T
---@param list T[]
---@return T
local function pick(list)
  return list[math.random(#list)]
end

---@param all string Separated by bars.
---@return string[]
local function split(all)
  local parts = {}
  for part in all:gmatch("[^|]+") do
    table.insert(parts, part)
  end
  return parts
end

local FIRST, DAYS =
  split("Maple|Anchor|Juniper|Copper|Blue Heron|Old Mill|Lantern|Sunset|Orchard|Granite"),
  split("Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday")
local CITIES, STREETS =
  split("Dayton|Fresno|Leeds|Tacoma|Cork|Boise|Halifax"), split("Elm St|Canal Rd|Park Ave|High St")

---Each feature is its key, and then what a sentence calls it.
local KINDS = {
  {
    nouns = split("cafe|restaurant|bar|bakery|diner"),
    features = split(
      "TakeOut=takeout|Delivery=delivery|TableReservations=reservations|OutdoorSeating=outdoor seating"
        .. "|WiFi=Wi-Fi|LiveMusic=live music|GroupSeating=seating for groups|Catering=catering"
    ),
    groups = {
      Parking = split("street|garage|lot|valet"),
      Atmosphere = split("casual|romantic|trendy|upscale|quiet|intimate"),
    },
  },
  {
    nouns = split("hotel|hostel|inn"),
    features = split(
      "pool=a pool|wifi=wireless internet|airport_shuttle=an airport shuttle"
        .. "|breakfast=breakfast|room_service=room service|gym=a gym"
    ),
    groups = { parking = split("street|garage|valet"), style = split("modern|rustic|luxury|casual") },
  },
  {
    nouns = split("clinic|gym|library|salon"),
    features = split(
      "walkIns=walk-in visits|wheelchairAccess=wheelchair access"
        .. "|onlineBooking=online booking|childCare=child care|giftCards=gift cards"
    ),
    groups = { parking = split("street|lot|bike"), payment = split("cash|card|mobile") },
  },
}

---True, false or null.
---@return any
local function some_value()
  return pick({ true, true, false, false, json.null })
end

---@param hour integer
---@return string
local function clock(hour)
  return ("%d%s %s"):format((hour - 1) % 12 + 1, pick({ "", ":00" }), hour % 24 < 12 and "am" or "pm")
end

---@param items string[]
---@param joiner string
---@return string
local function listed(items, joiner)
  return #items == 1 and items[1] or table.concat(items, ", ", 1, #items - 1) .. " " .. joiner .. " " .. items[#items]
end

---What a statement is worth that takes a value for `said`.
---@param value any
---@param said boolean
---@return string
local function label_of(value, said)
  return value == json.null and "not_enough_info" or value == said and "supported" or "contradicted"
end

---Up to three of the things, each said to be there or not. If `is_faulty`, one of them is wrong or not known.
---@param values { name: string, value: any }[]
---@param is_faulty boolean
---@return string[] present, string[] absent, string label
local function some_of(values, is_faulty)
  local present, absent, label = {}, {}, "supported"
  for _ = 1, math.min(math.random(4), #values) do
    local own = table.remove(values, math.random(#values))
    local is_wrong = is_faulty and label == "supported" and (own.value == json.null or math.random() < 0.5)
    if is_wrong or own.value ~= json.null then
      local said = own.value == json.null and math.random() < 0.5 or own.value ~= json.null and own.value ~= is_wrong
      table.insert(said and present or absent, own.name)
      label = is_wrong and label_of(own.value, said) or label
    end
  end
  return present, absent, label
end

---@alias Describe fun(record: table, kind: table, is_faulty: boolean): string?, string?

---@type Describe
local function features(record, kind, is_faulty)
  local values = {}
  for position, feature in ipairs(kind.features) do
    local key, name = feature:match("(.*)=(.*)")
    local value = record.features[key]
    values[position] = { name = name, value = value == "free" or value ~= "no" and value }
  end
  local present, absent, label = some_of(values, is_faulty)
  local has = present[1] and pick({ "offers ", "provides ", "has ", "features " }) .. listed(present, "and")
  local lacks = absent[1] and pick({ "does not offer ", "does not have ", "doesn't provide " }) .. listed(absent, "or")
  return has and lacks and has .. pick({ ", but ", ", although it " }) .. lacks or has or lacks, label
end

---@type Describe
local function group(record, kind, is_faulty)
  local names = {}
  for name in pairs(kind.groups) do
    table.insert(names, name)
  end
  table.sort(names)
  local name, values = pick(names), {}
  local own = record.features[name]
  for position, key in ipairs(kind.groups[name]) do
    values[position] = { name = key, value = own == json.null and own or own[key] }
  end
  if own == json.null and not is_faulty then
    return ("has no information listed about its %s"):format(name:lower()), "supported"
  end
  local present, absent, label = some_of(values, is_faulty)
  local is_mood = name == "Atmosphere" or name == "style"
  local has = present[1]
    and (is_mood and "has a %s %s" or "offers %s %s"):format(
      listed(present, "and"),
      is_mood and pick({ "ambiance", "feel", "atmosphere" }) or name:lower()
    )
  local lacks = absent[1]
    and (is_mood and "is not " .. listed(absent, "or") or ("has no %s %s"):format(listed(absent, "or"), name:lower()))
  return has and lacks and has .. ", but " .. lacks or has or lacks, label
end

---@type Describe
local function hours(record, _, is_faulty)
  local own = record.schedule
  local opens, closes, late, first = own.opens, own.closes, own.late, own.first
  if record.hours == json.null then
    return is_faulty and ("is open daily from %s to %s"):format(clock(opens), clock(closes))
      or "has no opening hours listed",
      is_faulty and "not_enough_info" or "supported"
  end
  local fault = is_faulty and pick({ "time", "days", "days" })
  local label = is_faulty and "contradicted" or "supported"
  if fault == "days" and first == 1 and late == closes then
    return pick({ "is closed on " .. pick(DAYS) .. "s", "has longer hours at weekends" }), label
  elseif fault == "days" then
    local span = ("from %s to %s"):format(clock(opens), clock(closes))
    return pick({
      "is open every day " .. span,
      "is open seven days a week, " .. span,
      "operates " .. span .. ", Monday to Sunday",
    }),
      label
  elseif fault == "time" then
    closes = closes + pick({ -2, -1, 1 })
  elseif math.random() < 0.25 then
    return first > 1 and "is closed on Mondays" or pick({ "is open seven days a week", "is open every day" }), label
  end
  local span = ("from %s to %s"):format(clock(opens), clock(closes))
  if late == own.closes then
    return first == 1 and pick({ "is open daily ", "operates every day " }) .. span
      or ("is open Tuesday to Sunday %s"):format(span),
      label
  end
  return pick({
    ("is open %s, %s to Thursday, and until %s on Fridays and Saturdays"):format(span, DAYS[first], clock(late)),
    ("operates %s on most days, with extended hours on Friday and Saturday"):format(span),
  }),
    label
end

---@type Describe
local function basics(record, _, is_faulty)
  local form, rating = math.random(3), record.rating
  if form == 1 then
    rating = is_faulty and (rating > 3 and rating - pick({ 0.5, 1 }) or rating + 1) or rating
    return pick({
      "has a rating of %s stars",
      "is rated %s out of 5",
      "holds an average rating of %s stars from its customers",
    }):format(rating),
      is_faulty and "contradicted" or "supported"
  elseif form == 2 and is_faulty then
    return pick({
      ("has a rating of %s stars, based on %d reviews"):format(rating, math.random(20, 400)),
      ("is a family-owned business at %s in %s"):format(record.address, record.city),
      ("has been serving %s since %d"):format(record.city, math.random(1970, 2015)),
    }),
      "not_enough_info"
  end
  local address = is_faulty and math.random(1000, 1999) .. record.address:match(" .*") or record.address
  return pick({ "is located at %s in %s", "is a local business at %s, %s", "can be found at %s in %s" }):format(
    address,
    record.city
  ),
    is_faulty and "contradicted" or "supported"
end

---@param kind table
---@param noun string
---@return table
local function new_record(kind, noun)
  local record = {
    name = pick(FIRST) .. " " .. noun:gsub("^%l", string.upper),
    address = math.random(10, 999) .. " " .. pick(STREETS),
    city = pick(CITIES),
    category = noun,
    rating = math.random(4, 10) / 2,
    features = {},
    hours = {},
  }
  for _, feature in ipairs(kind.features) do
    local key, value = feature:match("[^=]*"), some_value()
    record.features[key] = key:lower() == "wifi" and value ~= json.null and (value and "free" or "no") or value
  end
  for _, name in ipairs({ "Parking", "Atmosphere", "parking", "style", "payment" }) do
    local values = {}
    for _, key in ipairs(kind.groups[name] or {}) do
      values[key] = pick({ true, true, false, false, false, json.null })
    end
    record.features[name] = kind.groups[name] and (math.random() < 0.2 and json.null or values)
  end
  local opens, closes, form = math.random(6, 11), math.random(15, 22), pick({ "%02d:00-%02d:00", "%d:0-%d:0" })
  record.schedule = { opens = opens, closes = closes, late = closes + pick({ 0, 1, 1 }), first = pick({ 1, 1, 2 }) }
  for day = record.schedule.first, #DAYS do
    record.hours[DAYS[day]] = form:format(opens, (day == 5 or day == 6) and record.schedule.late or closes)
  end
  record.hours = math.random() < 0.1 and json.null or record.hours
  return record
end

---@param record table
---@return string # With the days in their order.
local function written(record)
  local days = {}
  for _, day in ipairs(record.hours ~= json.null and DAYS or {}) do
    days[#days + 1] = record.hours[day] and ('"%s": "%s"'):format(day, record.hours[day])
  end
  local form = '{"name": "%s", "address": "%s", "city": "%s", "category": "%s", '
    .. '"hours": %s, "features": %s, "rating": %s}'
  return form:format(
    record.name,
    record.address,
    record.city,
    record.category,
    days[1] and "{" .. table.concat(days, ", ") .. "}" or "null",
    json.encode(record.features),
    record.rating
  )
end

---@return { claim: string, source: string, label: string }
return function()
  while true do
    local kind = pick({ KINDS[1], KINDS[1], KINDS[2], KINDS[3] })
    local noun = pick(kind.nouns)
    local record, describers =
      new_record(kind, noun), { features, features, features, group, group, hours, hours, basics }
    local describe, second = pick(describers), pick(describers)
    local said, label = describe(record, kind, math.random() < 0.5)
    local more = second ~= describe and math.random() < 0.4 and second(record, kind, false)
    if said then
      said = more and pick({ said .. ", and " .. more, more .. ", and " .. said }) or said
      local subject = pick({ record.name, "The " .. noun, "The " .. noun, "It", "The business" })
      return { claim = subject .. " " .. said .. ".", source = written(record), label = label }
    end
  end
end
