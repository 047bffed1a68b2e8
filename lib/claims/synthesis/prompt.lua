---The prompt of `claims synthesize`, which asks a model to reconcile two opposed SNOs (structured arguments).

local support = require("claims.support")

local prompt = {}

---The system prompt.
prompt.system = [[
You reconcile two scientific claims that disagree about the same evidence. Write one new hypothesis that says what the
evidence really shows, with its conditions. It must differ from both claims. Then quote the evidence word for word.
Answer only in this form, with a CLAIM and a RELATION for each quote:

CLAIM[c1]: the new hypothesis
CLAIM[c2] (Document ID): a quoted sentence
RELATION: c2 supports c1]]

---One worked example, because a small model follows the format only if it has seen it. The study is invented.
prompt.example = {
  {
    role = "user",
    content = [[
Document 17: Mulch and soil moisture in orchards
We compared 40 plots over two summers. Straw mulch raised soil moisture by 18% on sandy plots, and made no difference on
clay plots.

Claim A: Straw mulch raises soil moisture.
Claim B: Straw mulch has no effect on soil moisture.

Evidence to keep:
(Document 17): Straw mulch raised soil moisture by 18% on sandy plots, and made no difference on clay plots.]],
  },
  {
    role = "assistant",
    content = "CLAIM[c1]: Straw mulch helps sandy soil hold water, but not clay.\n"
      .. "CLAIM[c2] (Document 17): Straw mulch raised soil moisture by 18% on sandy plots, and made no difference on "
      .. "clay plots.\nRELATION: c2 supports c1",
  },
}

---@param content string
---@return string
local function one_line(content)
  return (content:gsub("%s+", " "))
end

---@param parent claims.Member
---@return string
local function position_of(parent)
  return (support.all_refutes(parent.sno) and "It is false that: " or "") .. one_line(parent.text)
end

---The documents that both SNOs cite are given in full. Of the others, the model sees only what the SNOs quote.
---@param task claims.SynthesisTask
---@return string
local function question(task)
  local parts, kept, further, is_listed = {}, {}, {}, {}
  ---@param list string[]
  ---@param id string
  ---@param passage string
  local function add(list, id, passage)
    local line = ("(Document %s): %s"):format(id, one_line(passage))
    list[#list + 1], is_listed[line] = not is_listed[line] and line or nil, true
  end
  for _, shared in ipairs(task.shared) do
    local document = task.by_id[shared.doc_id]
    local body = one_line(table.concat(document.sentences, " "))
    table.insert(parts, ("Document %s: %s\n%s"):format(document.id, one_line(document.title), body))
    for _, passage in ipairs(shared.passages) do
      add(kept, shared.doc_id, passage)
    end
    kept[#kept + 1] = #shared.passages == 0 and ("Any sentence of Document %s."):format(shared.doc_id) or nil
  end
  for _, parent in ipairs(task.parents) do
    for _, piece in ipairs(support.evidence(parent.sno)) do
      add(further, piece.document, piece.text)
    end
  end
  table.insert(parts, ("Claim A: %s\nClaim B: %s"):format(position_of(task.parents[1]), position_of(task.parents[2])))
  parts[#parts + 1] = further[1] and "Evidence that they give:\n" .. table.concat(further, "\n") or nil
  table.insert(parts, "Evidence to keep:\n" .. table.concat(kept, "\n"))
  return table.concat(parts, "\n\n")
end

---The messages for one round. Only the last attempt is shown again, so that the prompt does not grow with each round.
---@param task claims.SynthesisTask
---@param last? claims.Attempt
---@return table[]
function prompt.messages(task, last)
  local messages = { table.unpack(prompt.example) }
  table.insert(messages, { role = "user", content = question(task) })
  if last then
    local findings = { "That was not accepted:" }
    for _, finding in ipairs(last.findings) do
      table.insert(findings, "- " .. one_line(finding.message))
    end
    table.insert(findings, "Write the whole answer again, in the same form, and mend each of these.")
    local answer = last.completion:find("%S") and last.completion or "(nothing)"
    table.insert(messages, { role = "assistant", content = answer })
    table.insert(messages, { role = "user", content = table.concat(findings, "\n") })
  end
  return messages
end

return prompt
