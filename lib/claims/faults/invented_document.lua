---Makes a piece of evidence in an SNO cite a document that does not exist.

local support = require("claims.support")

---@type claims.Fault
return function(sno, source)
  local pieces = support.evidence(sno)
  local piece = pieces[math.random(#pieces)]
  repeat
    piece.document = piece.document .. math.random(0, 9)
  until not source.corpus.by_id[piece.document]
  return sno
end
