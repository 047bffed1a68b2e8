-- Finds test questions that are in the training set in other words. It shows a command with its own
-- report, vector search, and `task.map`. For your own files of `{text}`, give --train and --test.
local models = require("warrant.models")
local records = require("warrant.records")
local run = require("warrant.run")
local search = require("warrant.search")
local task = require("warrant.task")

local TRAIN = { "At what temperature does water boil?", "Who wrote Hamlet?", "How do vaccines work?" }
local TEST = { "What is the boiling point of water?", "Why is the sky blue?", "Who is the author of Hamlet?" }

---@param path string JSONL, JSON or CSV, or a text on each line.
---@return string[]
local function texts_of(path)
  return task.map(records.rows(path, { fields = { "text" } }), function(row)
    return row.text or error(path .. " has a row with no text", 0)
  end)
end

---@type warrant.Command
return {
  about = "Which test questions have a near twin in the training set?",
  flags = {
    train = { help = "rows of text; by default a sample" },
    test = { help = "rows of text; by default a sample" },
    embedder = { default = "sentence-transformers/all-MiniLM-L6-v2", help = "hub name or folder" },
    threshold = { default = 0.8, min = 0, max = 1, help = "least cosine of twins" },
  },
  main = function(flags)
    if (flags.train == nil) ~= (flags.test == nil) then
      run.misuse("give both --train and --test, or neither")
    end
    local train = flags.train and texts_of(flags.train) or TRAIN
    local test = flags.test and texts_of(flags.test) or TEST
    ---@param text string
    ---@return warrant.Vector
    local function embed(text)
      return models.embedder(flags.embedder):embed(text)
    end
    local index, leaks, lines = search.vectors(task.map(train, embed)), {}, {}
    for place, vector in ipairs(task.map(test, embed)) do
      local nearest = index:search(vector, 1)[1]
      if nearest and nearest.score >= flags.threshold then
        table.insert(leaks, { test = test[place], train = train[nearest.index], cosine = nearest.score })
        table.insert(lines, ("%.2f  %s\n      %s"):format(nearest.score, test[place], train[nearest.index]))
      end
    end
    table.insert(lines, ("%d of %d test questions have a twin"):format(#leaks, #test))
    return run.report(table.concat(lines, "\n"), { leaks = leaks })
  end,
}
