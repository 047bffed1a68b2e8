local markdown = require("claims.prose.markdown")
local test = require("warrant.test")

local function read(content)
  local found = {}
  for position, sentence in ipairs((markdown.sentences(content))) do
    found[position] = sentence.line .. ": " .. sentence.text
  end
  return found
end

test.case("what asserts nothing is left out, and the prose after it stays", function()
  test.equal(read("---\ntitle: x\n...\nNotes\n~~~~~\nTea is hot."), { "6: Tea is hot." })
  test.equal(read("```lua\nx = 1\n```\n<!-- a\nnote -->\n```x``` is code."), { "6: x is code." })
  test.equal(read("```\nTea is hot."), { "2: Tea is hot." })
  test.equal(
    read("- Tea is hot\n---\n[Note]: Zinc is toxic.\n[1]: http://x"),
    { "1: Tea is hot", "3: [Note]: Zinc is toxic." }
  )
end)

test.case("sentences end where a reader would end them", function()
  test.equal(read("**Findings**\nTea is hot\nZinc is safe"), { "2: Tea is hot", "3: Zinc is safe" })
  test.equal(read("Zinc cuts colds.[2] Tea is hot."), { "1: Zinc cuts colds.", "1: Tea is hot." })
  test.equal(
    read(">50% got well. The dose was\n12. That is low."),
    { "1: >50% got well.", "1: The dose was 12.", "2: That is low." }
  )
  test.equal(read("1. Tea is hot\n2. Zinc is safe"), { "1: Tea is hot", "2: Zinc is safe" })
end)
