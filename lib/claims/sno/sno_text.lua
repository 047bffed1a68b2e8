-- Writes an SNO as text, which `validate.sno` parses.

local sno_text = {}

---An SNO has one claim on a line.
---@param content string
---@return string
function sno_text.one_line(content)
  return (content:gsub("[ \t]*[\r\n][ \t\r\n]*", " "))
end

---A parsed SNO as text again.
---@param sno { claims: { id: string, text: string, document?: string }[], relations: table[] }
---@return string
function sno_text.of(sno)
  local lines = {}
  for position, claim in ipairs(sno.claims) do
    local citation = claim.document and (" (Document %s)"):format(claim.document) or ""
    lines[position] = ("CLAIM[%s]%s: "):format(claim.id, citation) .. sno_text.one_line(claim.text)
  end
  for _, relation in ipairs(sno.relations) do
    table.insert(lines, ("RELATION: %s %s %s"):format(relation.from, relation.label, relation.to))
  end
  return table.concat(lines, "\n")
end

---The text of an SNO whose evidence all bears on its hypothesis.
---@param hypothesis string
---@param pieces claims.Evidence[]
---@return string
function sno_text.from_evidence(hypothesis, pieces)
  local claims, relations = { { id = "c1", text = hypothesis } }, {}
  for position, piece in ipairs(pieces) do
    local id = "c" .. position + 1
    claims[position + 1] = { id = id, text = piece.text, document = piece.document }
    relations[position] = { from = id, label = piece.label, to = "c1" }
  end
  return sno_text.of({ claims = claims, relations = relations })
end

return sno_text
