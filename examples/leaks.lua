-- Finds test questions that also appear, reworded, in the training set. This is a command and not an
-- experiment, so it prints its own report. To use your own data, give --train and --test.
local models = require("warrant.models")
local records = require("warrant.records")
local run = require("warrant.run")
local search = require("warrant.search")
local task = require("warrant.task")

local TRAIN = { "At what temperature does water boil?", "Who wrote Hamlet?", "How do vaccines work?" }
local TEST = { "What is the boiling point of water?", "Why is the sky blue?", "Who is the author of Hamlet?" }

---@param path string A JSONL, JSON or CSV file with the field `text`, or a file with one text on each line.
---@return string[]
local function texts_of(path)
  return task.map(records.rows(path, { fields = { "text" } }), function(row)
    return row.text or error(path .. " has a row with no text", 0)
  end)
end

---@type warrant.Command
return {
  about = "Which test questions have a near duplicate in the training set?",
  flags = {
    train = { help = "A file with the field text; by default, a small sample" },
    test = { help = "A file with the field text; by default, a small sample" },
    embedder = { default = "sentence-transformers/all-MiniLM-L6-v2", help = "A model on the hub, or a folder" },
    threshold = { default = 0.8, min = 0, max = 1, help = "Report pairs with at least this cosine similarity" },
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
    table.insert(lines, ("%d of %d test questions have a near duplicate"):format(#leaks, #test))
    return run.report(table.concat(lines, "\n"), { leaks = leaks })
  end,
}
