---Replaces a piece of evidence in an SNO with a sentence of the most similar other paper, and keeps its citation.

local quoting = require("claims.quoting")
local support = require("claims.support")

---@type claims.Fault
return function(sno, source)
  local pieces, foreign = support.evidence(sno), {}
  local piece = pieces[math.random(#pieces)]
  local other = source.other_document()
  for _, sentence in ipairs(other and other.sentences or {}) do
    foreign[#foreign + 1] = not quoting.is_quoted(sentence, source.corpus.by_id[piece.document]) and sentence or nil
  end
  if #foreign == 0 then
    return nil
  end
  piece.text = foreign[math.random(#foreign)]
  return sno
end
