-- The files that `claims setup` replaces. They are written in a folder of their own, and moved once all are complete.

local fs = require("warrant.fs")
local raw_files = require("claims.datasets.raw_files")
local run = require("warrant.run")

local outputs = {}

---Stops the run unless each file that would be replaced may be.
---@param dataset claims.Dataset
---@param folder string
---@param files? claims.RawFile[] The dataset's own. Before they are downloaded, any split may come.
---@return string[] names Without those that are the dataset's own files, which stay as they are.
function outputs.check(dataset, folder, files)
  local names = {}
  ---@param name string
  ---@param source? claims.RawFile
  local function add(name, source)
    local path = fs.join(folder, name)
    if not (source and fs.is_same(source.place, path)) then
      run.check_output("claims setup", path)
      table.insert(names, name)
    end
  end
  add("corpus.jsonl", files and dataset.corpus_file and raw_files.find(files, dataset.corpus_file) or nil)
  for _, split in ipairs(dataset.splits) do
    local source = files and raw_files.find(files, split.file)
    if source or not files then
      add(("claims_%s.jsonl"):format(split.name), source)
      add(("training_%s.jsonl"):format(split.name))
    end
  end
  return names
end

---A file that was not made this time, such as the training rows of a split with no labels, is removed.
---@param names string[]
---@param staged string
---@param folder string
function outputs.move_into_place(names, staged, folder)
  -- Again, and for all before any is moved, since one may have been edited meanwhile.
  for _, name in ipairs(names) do
    run.check_output("claims setup", fs.join(folder, name))
  end
  for _, name in ipairs(names) do
    local made, path = fs.join(staged, name), fs.join(folder, name)
    if fs.exists(made) then
      fs.move(made, path)
    elseif fs.exists(path) then
      fs.remove(path)
    end
  end
end

return outputs
