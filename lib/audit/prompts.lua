-- The prompts of the models that answer. Each `{name}` is replaced by a value. Each perspective's own line is in
-- `audit.voices`.

return {
  perspective = "{voice} Answer in one short paragraph, in the language of the question, without repeating it.",
  debate = [[
Others answered the same question like this:

{others}

{voice} Say where they are wrong or what they miss, and give your own answer again in one short paragraph.]],
  synthesis_system = "You weigh several views of a question, and give the person who asked one clear answer.",
  synthesis = [[
Views:

{views}

Question: {query}

Answer the question in one paragraph, in its language. Draw on the views, and be open about where they differ.]],
  notes = [[
Now compare the views. Give a JSON object with three lists of short sentences: "convergences" (what they agree on),
"divergences" (where they disagree) and "tradeoffs" (what must be given up for what). A list may be empty.]],
  ---Shown in place of an answer that the guardian blocks.
  withheld = "The answer was withheld, because the safety check blocked it.",
}
