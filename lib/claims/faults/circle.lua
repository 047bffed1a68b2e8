---Makes the hypothesis of an SNO support its own evidence.

---@type claims.Fault
return function(sno)
  local relation = sno.relations[math.random(#sno.relations)]
  table.insert(sno.relations, { from = relation.to, label = "supports", to = relation.from })
  return sno
end
