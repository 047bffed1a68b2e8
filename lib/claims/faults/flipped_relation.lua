---The evidence is said to refute the claim that it supports. All of it is, since a mixture gives itself away.

---@type claims.Fault
return function(sno)
  for _, relation in ipairs(sno.relations) do
    relation.label = "refutes"
  end
  return sno
end
