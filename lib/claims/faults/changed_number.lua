---Changes one digit of a number in the evidence of an SNO.

local numbers = require("claims.numbers")
local support = require("claims.support")

---@type claims.Fault
return function(sno)
  local digits = {}
  for _, piece in ipairs(support.evidence(sno)) do
    for _, number in ipairs(numbers.find(piece.text)) do
      for offset in number.written:gmatch("()%d") do
        table.insert(digits, { piece = piece, byte = number.first + offset - 1 })
      end
    end
  end
  if #digits == 0 then
    return nil
  end
  local chosen = digits[math.random(#digits)]
  local content, byte = chosen.piece.text, chosen.byte
  local digit = (tonumber(content:sub(byte, byte)) + math.random(9)) % 10
  chosen.piece.text = content:sub(1, byte - 1) .. digit .. content:sub(byte + 1)
  return sno
end
