-- Reads a list of strings as Python prints it, which is how pandas saves one in a cell. The module is a function, and
-- gives nil for any other text.

local ESCAPES = { n = "\n", r = "\r", t = "\t", ["\\"] = "\\", ["'"] = "'", ['"'] = '"' }
local DIGITS = { x = 2, u = 4, U = 8 }

---@param cell string
---@param at integer Just past a backslash.
---@return string character, integer next
local function unescaped(cell, at)
  local letter = cell:sub(at, at)
  local digits = DIGITS[letter] and cell:match("^" .. ("%x"):rep(DIGITS[letter]), at + 1)
  local code = digits and tonumber(digits, 16)
  if code then
    return (code > 0x10FFFF or code >= 0xD800 and code <= 0xDFFF) and "\u{FFFD}" or utf8.char(code), at + 1 + #digits
  end
  return ESCAPES[letter] or "\\", ESCAPES[letter] and at + 1 or at
end

---@param cell string
---@return string[]?
return function(cell)
  local items, at = {}, cell:match("^%s*%[%s*()")
  while at and cell:find("^['\"]", at) do
    local quote, parts = cell:sub(at, at), {}
    at = at + 1
    repeat
      local plain, stop, after = cell:match("^([^\\" .. quote .. "]*)(.)()", at)
      if not plain then
        return nil
      end
      parts[#parts + 1], at = plain, after
      if stop == "\\" then
        parts[#parts + 1], at = unescaped(cell, at)
      end
    until stop == quote
    -- NumPy puts no commas between them.
    items[#items + 1], at = table.concat(parts), cell:match("^%s*,?[%s\xC2\xA0]*()", at)
  end
  return at and cell:find("^%]%s*$", at) and items or nil
end
