-- SciFact (Wadden et al. 2020). Its files are in the form that the pipeline reads, so they are copied.

local fs = require("warrant.fs")
local jsonl = require("warrant.jsonl")
local raw_files = require("claims.datasets.raw_files")
local run = require("warrant.run")

local SPLITS = {
  { name = "train", file = "claims_train.jsonl" },
  { name = "dev", file = "claims_dev.jsonl" },
  { name = "test", file = "claims_test.jsonl" },
}

---@type claims.Dataset
return {
  name = "scifact",
  license = "claims CC BY 4.0, abstracts ODC-By 1.0",
  base_url = "https://scifact.s3-us-west-2.amazonaws.com/release/latest/",
  downloads = { { name = "data.tar.gz", sha256 = "11c621288d41ac144d29b13b0f8503b3820b7d6e8b1f6ff24dff335c196d76be" } },
  splits = SPLITS,
  corpus_file = "corpus.jsonl",

  convert = function(files, folder)
    local corpus, splits, found = raw_files.find(files, "corpus.jsonl"), raw_files.find_splits(files, SPLITS)
    if not corpus or #splits == 0 then
      run.stop("SciFact's corpus.jsonl, and its claims_train.jsonl or claims_dev.jsonl, were not found")
      return {}
    end
    jsonl.write(fs.join(folder, corpus.name), corpus.rows())
    for _, split in ipairs(splits) do
      jsonl.write(fs.join(folder, found[split].name), found[split].rows())
    end
    return splits
  end,
}
