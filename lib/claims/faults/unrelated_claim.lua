---Replaces the hypothesis of an SNO with a claim about other documents.

---@type claims.Fault
return function(sno, source)
  local other = source.other_claim()
  if not other then
    return nil
  end
  sno.claims[1].text = other.text
  return sno
end
