---Flags an SNO that has one number where its document has another. It calls no model.

local changed_numbers = require("claims.sno.changed_numbers")
local lists = require("claims.lists")
local numbers = require("claims.numbers")
local quoting = require("claims.quoting")
local reading = require("claims.antagonist.reading")
local retrieval = require("claims.retrieval")
local support = require("claims.support")

---c1 may add a year or a figure from elsewhere, so only a number that is in none of the documents counts, and only if
---the evidence has another of the same unit.
---@param sno warrant.Sno
---@param documents claims.Document[]
---@return claims.Number? number, table? evidence
local function changed_in_hypothesis(sno, documents)
  local stated = support.all_refutes(sno) and {} or numbers.find(sno.hypothesis or "")
  if #stated == 0 or #documents == 0 then
    return nil
  end
  local known = numbers.stated(table.concat(lists.map(documents, retrieval.text_of), "\n"))
  for _, number in ipairs(stated) do
    for _, piece in ipairs(number.unit ~= "" and not numbers.is_among(number, known) and support.evidence(sno) or {}) do
      for _, other in ipairs(numbers.find(piece.text)) do
        if other.unit == number.unit and not numbers.is_among(number, { other }) then
          return number, piece
        end
      end
    end
  end
end

---@type claims.Rule
return function(_, sno, documents)
  local given = reading.by_id(documents)
  for _, piece in ipairs(support.evidence(sno)) do
    local document = given[piece.document]
    for _, part in ipairs(document and piece.text:find("%d") and quoting.pieces(piece.text, document) or {}) do
      local number, original
      if not part.is_quoted then
        number, original = changed_numbers.in_digits(part.text, document)
      end
      if number then
        local message = ("%s has %s where document %s does not"):format(piece.id, number.written, document.id)
        local quotes = { reading.quote(piece), { source = "document " .. document.id, text = original } }
        return { issue_type = "CHANGED_NUMBER", severity = "HIGH", details = { message = message, quotes = quotes } }
      end
    end
  end
  local number, piece = changed_in_hypothesis(sno, documents)
  if number and piece then
    local details =
      { message = ("c1 has %s, which no document has"):format(number.written), quotes = { reading.quote(piece) } }
    return { issue_type = "CHANGED_NUMBER", severity = "MEDIUM", details = details }
  end
end
