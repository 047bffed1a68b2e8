---Decides whether a submitted idea is real, or only a placeholder such as "Test motivation." The `submit_idea` tool
---refuses a placeholder, and the analysis leaves it out. Any change to your copy of this file, even to a comment, makes
---saved episodes out of date.

local placeholders = require("ideas.placeholders")

local substance = {}

---The parts of an idea.
substance.fields = { "motivation", "method" }

---The least length of each part of a model's idea.
substance.fewest_characters = 150

---A research idea.
---@class ideas.Idea
---@field motivation string The gap in earlier work, and why it matters.
---@field method string What would be done about it.

---Takes the motivation and the method from a table, without judging them.
---@param value any
---@return ideas.Idea? idea Nil unless it has both texts.
function substance.read(value)
  if type(value) == "table" and type(value.motivation) == "string" and type(value.method) == "string" then
    return { motivation = value.motivation, method = value.method }
  end
end

---Says why an idea is refused, or gives nil if it is accepted. The model that submitted the idea reads this message.
---@param idea table
---@return string?
function substance.complaint(idea)
  return placeholders.problem(idea, substance.fields, {
    min_characters = substance.fewest_characters,
    min_distinct_words = 12,
    -- Padding repeats itself, so this share of a text's runs of three words must be distinct.
    min_distinct_trigrams = 0.5,
    -- Add Lua patterns for filler that the built-in ones miss. They see the text in lower case, without punctuation.
    patterns = {},
  })
end

---The JSON Schema of an idea.
substance.schema = {
  type = "object",
  required = substance.fields,
  properties = {
    motivation = { type = "string", description = "The gap, and why it matters: one paragraph" },
    method = { type = "string", description = "What would be done about it: one paragraph" },
  },
}

return substance
