-- Finds the files of a published data set in an archive or a folder, and downloads them.

local archive = require("warrant.archive")
local fs = require("warrant.fs")
local http = require("warrant.http")
local lists = require("claims.lists")
local run = require("warrant.run")

local raw_files = {}

---`convert` writes `corpus.jsonl` and each `claims_SPLIT.jsonl`, and gives the splits.
---@class claims.Dataset
---@field name string
---@field license string
---@field base_url string
---@field downloads { name: string, sha256: string }[]
---@field splits { name: string, file: string }[] Each with the file that it is made of.
---@field corpus_file? string That which the corpus is a copy of.
---@field convert fun(files: claims.RawFile[], folder: string): string[]

---@class claims.RawFile
---@field name string Without its folders, in lower case.
---@field place string For messages.
---@field rows fun(): (fun(): any, integer)

---The JSONL files in an archive or a folder, and in that folder's archives. The least deep come first.
---@param path string
---@return claims.RawFile[]
function raw_files.files(path)
  local files, packed, names = {}, {}, archive.list(path)
  table.sort(names, function(a, b)
    local depth_a, depth_b = select(2, a:gsub("/", "")), select(2, b:gsub("/", ""))
    return depth_a < depth_b or depth_a == depth_b and a < b
  end)
  for _, name in ipairs(names) do
    local own = (fs.name(name) or ""):lower()
    if own:find("%.jsonl$") then
      local function rows()
        return archive.rows(path, name)
      end
      table.insert(files, { name = own, place = fs.join(path, name), rows = rows })
    elseif (own:find("%.zip$") or own:find("%.tar%.gz$") or own:find("%.tgz$")) and fs.is_dir(path) then
      table.insert(packed, fs.join(path, name))
    end
  end
  for _, inner in ipairs(packed) do
    local more = raw_files.files(inner)
    table.move(more, 1, #more, #files + 1, files)
  end
  return files
end

---The first file of this name.
---@param files claims.RawFile[]
---@param name string
---@return claims.RawFile?
function raw_files.find(files, name)
  return lists.find(files, function(file)
    return file.name == name
  end)
end

---@param files claims.RawFile[]
---@param splits { name: string, file: string }[]
---@return string[] names, table<string, claims.RawFile> by_name The splits whose file is there.
function raw_files.find_splits(files, splits)
  local names, by_name = {}, {}
  for _, split in ipairs(splits) do
    by_name[split.name] = raw_files.find(files, split.file)
    names[#names + 1] = by_name[split.name] and split.name
  end
  return names, by_name
end

---Fetches what `folder` lacks. A broken download goes on where it stopped.
---@param dataset claims.Dataset
---@param folder string
---@param options { mirror?: string, checksums: boolean }
function raw_files.download(dataset, folder, options)
  for _, download in ipairs(dataset.downloads) do
    local path, sha256 = fs.join(folder, download.name), options.checksums and download.sha256 or nil
    if not fs.exists(path) or sha256 and fs.digest(path) ~= sha256 then
      if fs.exists(path) and not run.may_overwrite() then
        run.misuse(path .. " has the wrong checksum; --overwrite downloads it again, and --no-checksums accepts it")
      end
      local url = (options.mirror or dataset.base_url):gsub("/*$", "/", 1) .. download.name
      run.log("downloading " .. download.name)
      local ok, problem = pcall(http.download, url, path, { sha256 = sha256 })
      if not ok then
        local if_changed = tostring(problem):find("SHA-256", 1, true) and ", and --no-checksums accepts a changed one"
          or ""
        run.stop(("%s; --from reads files that you already have%s"):format(problem, if_changed))
      end
    end
  end
end

return raw_files
