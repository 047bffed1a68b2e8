local build_rows = require("claims.train.build_rows")
local fever = require("claims.datasets.fever")
local file_validation = require("claims.train.file_validation")
local fs = require("warrant.fs")
local inputs = require("claims.datasets.inputs")
local json = require("warrant.json")
local raw_files = require("claims.datasets.raw_files")
local run = require("warrant.run")
local scifact = require("claims.datasets.scifact")

---Stops the run unless each file that would be replaced may be.
---@param dataset claims.Dataset
---@param folder string
---@param files? claims.RawFile[] The dataset's own. Before they are downloaded, any split may come.
---@return string[] names Without those that are the dataset's own files, which stay as they are.
local function check_outputs(dataset, folder, files)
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

---The files are written in a folder of their own, and moved once all are complete.
---A file that was not made this time, such as the training rows of a split with no labels, is removed.
---@param names string[]
---@param staged string
---@param folder string
local function move_into_place(names, staged, folder)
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

---@type warrant.Command
return {
  about = "Download the SciFact or FEVER data set, and convert it to claims, a corpus and training rows",
  flags = file_validation.with_flags({
    dataset = { default = "scifact", choices = { "scifact", "fever" }, help = "The data set to set up" },
    from = { help = "Read the data set from this archive or folder, instead of downloading it" },
    into = { help = "The folder to write to [default: data/DATASET]" },
    task = {
      default = "extract",
      choices = { "extract", "ground" },
      help = "Teach the model to state a finding (extract), or to find the evidence on a given claim (ground)",
    },
    mirror = { help = "A base URL to download from, instead of the data set's own" },
    checksums = { default = true, help = "Refuse a download whose SHA-256 is not the expected one" },
    skip_validation = { default = false, help = "Do not check the training rows" },
  }),

  main = function(flags)
    -- By default the heap doubles between collections, which FEVER's size would make a matter of hundreds of MB.
    collectgarbage("incremental", 130)
    local dataset = flags.dataset == "fever" and fever or scifact
    local folder = flags.into or fs.join("data", dataset.name)
    local from = flags.from or fs.join(folder, "downloads")
    if not flags.from then
      check_outputs(dataset, folder)
      raw_files.download(dataset, from, { mirror = flags.mirror, checksums = flags.checksums })
    end
    local files, staged = raw_files.files(from), fs.join(run.dir(), "staged")
    local names = check_outputs(dataset, folder, files)
    local splits = dataset.convert(files, staged)
    local corpus = inputs.corpus(fs.join(staged, "corpus.jsonl"))
    local metrics, problems, invalid, output = { documents = #corpus.documents }, {}, 0, nil
    for _, split in ipairs(splits) do
      local claims_path, name = fs.join(staged, ("claims_%s.jsonl"):format(split)), ("training_%s.jsonl"):format(split)
      local claims, count = build_rows.write(claims_path, corpus, fs.join(staged, name), flags.task, dataset)
      metrics[split .. "_claims"], metrics[split .. "_training_rows"] = claims, count
      output = output or count > 0 and fs.join(folder, name) or nil
      if count > 0 and not flags.skip_validation then
        local report =
          file_validation.of_file(fs.join(staged, name), file_validation.sources({ claims_path }, corpus, flags))
        for _, problem in ipairs(report.problems) do
          problem.file, problems[#problems + 1] = fs.join(folder, name), problem
        end
        invalid = invalid + report.invalid
      end
    end
    move_into_place(names, staged, folder)
    fs.remove(staged, { recursive = true })
    metrics.invalid_rows = flags.skip_validation and json.null or invalid
    run.record({ metrics = metrics, output = output, folder = folder, license = dataset.license })
    run.log(("%s is in %s (%s)"):format(dataset.name, folder, dataset.license))
    if invalid > 0 then
      file_validation.show_problems(problems, fs.join(run.dir(), "problems.jsonl"))
      run.stop(("%d training rows have problems; `claims validate --write-clean` leaves them out"):format(invalid))
    end
  end,
}
