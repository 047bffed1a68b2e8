-- Splits texts into passages that an NLI model can read whole, so that no part of a long text goes unjudged.

local text = require("warrant.text")

local passages = {}

---In bytes, since a script with wide characters also takes more tokens for each.
passages.longest = 600
---Two of these fit a model even if each byte is a token, as in a table of digits.
passages.short = 200

---@param sentence string
---@param longest integer
---@return string[]
local function pieces_of(sentence, longest)
  local pieces, first = {}, 1
  while #sentence - first >= longest do
    local next_first = utf8.offset(sentence, 0, first + longest)
    pieces[#pieces + 1], first = sentence:sub(first, next_first - 1), next_first
  end
  table.insert(pieces, sentence:sub(first))
  return pieces
end

---Whole sentences where they fit. There is at least one passage.
---@param content string
---@param longest? integer
---@return string[]
function passages.of(content, longest)
  longest = longest or passages.longest
  local all = {}
  for _, sentence in ipairs(text.sentences(content)) do
    for _, piece in ipairs(pieces_of(sentence, longest)) do
      if all[1] and #all[#all] + #piece < longest then
        all[#all] = all[#all] .. " " .. piece
      else
        table.insert(all, piece)
      end
    end
  end
  return all[1] and all or { content }
end

---The last passage of a question, which usually holds what is asked.
---@param question string
---@param longest? integer
---@return string
function passages.last(question, longest)
  local all = passages.of(question, longest)
  return all[#all]
end

return passages
