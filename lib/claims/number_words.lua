-- Reads whole numbers that are written in English words.

local number_words = {}

local SMALL, SCALES = {}, { dozen = 12, hundred = 100, thousand = 1e3, million = 1e6, billion = 1e9 }
do
  local value = 0
  local names = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    .. "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
  for name in names:gmatch("%a+") do
    SMALL[name], value = value, value + (value < 20 and 1 or 10)
  end
end

---"Two million" gives 2 as well, since it may be rewritten as "2 million".
---@param content string
---@return number[]
function number_words.values(content)
  -- A number so far is `thousands + rest`, and goes on with a word whose value is below `room`.
  local values, thousands, rest, room = {}, 0, 0, nil
  ---Ends the number under way, if there is one.
  local function close()
    values[#values + 1] = room and thousands + rest or nil
    thousands, rest, room = 0, 0, nil
  end
  for word, gap in content:lower():gmatch("(%a+)(%A*)") do
    local small, scale = SMALL[word], SCALES[word]
    if small then
      if room and small >= room then
        close()
      end
      rest, room = rest + small, small >= 20 and 10 or 0
    elseif scale and scale < 1000 then
      rest, room = math.max(rest, 1) * scale, scale == 100 and 100 or 0
    elseif scale then
      values[#values + 1] = rest > 0 and rest or nil
      thousands, rest, room = thousands + math.max(rest, 1) * scale, 0, 100
    elseif word ~= "and" or room ~= 100 then
      close()
    end
    -- A hyphen may also be one of Unicode's.
    if not (gap:find("^[ -]+$") or gap == "\u{2010}" or gap == "\u{2011}") then
      close()
    end
  end
  close()
  return values
end

return number_words
