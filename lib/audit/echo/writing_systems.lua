-- Tells which words belong to a script that is written without spaces.

local writing_systems = {}

---Thai to Myanmar, Khmer, kana and the ideographs, as ranges of code points.
local UNSPACED = { { 0xE00, 0x109F }, { 0x1780, 0x17FF }, { 0x3040, 0x30FF }, { 0x3400, 0x9FFF }, { 0x20000, 0x3FFFF } }

---Whether it is in a script that has no spaces.
---@param word string
---@return boolean
function writing_systems.is_unspaced(word)
  local code = utf8.codepoint(word)
  for _, range in ipairs(UNSPACED) do
    if code >= range[1] and code <= range[2] then
      return true
    end
  end
  return false
end

return writing_systems
