-- warrant's side of host.py.
local job, argument, count = ...

if job == "rows" then
  local total = 0
  for row in require("warrant.jsonl").rows(argument) do
    total = total + #row.cited_doc_ids
  end
  print(total)
else
  local nli = require("warrant.models").nli(argument)
  local premise = ("The trial enrolled adults with a new cold. "):rep(10)
  for call = 1, tonumber(count) do
    nli:score(premise, ("Claim %d holds."):format(call % 50))
  end
end
