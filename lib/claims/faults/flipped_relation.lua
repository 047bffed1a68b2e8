---Makes the evidence of an SNO refute the claim that it supports. Every relation is flipped, because a mixture would be
---easy to detect.

---@type claims.Fault
return function(sno)
  for _, relation in ipairs(sno.relations) do
    relation.label = "refutes"
  end
  return sno
end
