-- FEVER (Thorne et al. 2018), brought into SciFact's form. Wikipedia is streamed, and only cited pages are kept.

local fs = require("warrant.fs")
local json = require("warrant.json")
local jsonl = require("warrant.jsonl")
local lists = require("claims.lists")
local raw_files = require("claims.datasets.raw_files")
local run = require("warrant.run")
local text = require("warrant.text")

local SPLITS = {
  { name = "train", file = "train.jsonl" },
  { name = "dev", file = "shared_task_dev.jsonl" },
  { name = "test", file = "shared_task_test.jsonl" },
  { name = "paper_dev", file = "paper_dev.jsonl" },
  { name = "paper_test", file = "paper_test.jsonl" },
  { name = "all", file = "claims.jsonl" },
}
local LABELS = { SUPPORTS = "SUPPORT", REFUTES = "CONTRADICT", ["NOT ENOUGH INFO"] = false }
local ESCAPES = { LRB = "(", RRB = ")", LSB = "[", RSB = "]", LCB = "{", RCB = "}", COLON = ":" }
---A row that starts with a larger number is a stray piece of text.
local LAST_SENTENCE = 2000

---Undoes the escapes, and the spaces that the tokenizer put around punctuation.
---@param content string
---@return string
local function readable(content)
  content = content:gsub("%-(%u+)%-", ESCAPES):gsub("([(%[{]) ", "%1"):gsub("`` ", '"'):gsub(" ''", '"')
  content = (content .. " "):gsub(" ([)%]},;:?!%%])", "%1"):gsub(" %. ", ". "):gsub(" ('s) ", "%1 ")
  return text.trim(content)
end

---Sentences keep their written numbers, so the list has empty ones between.
---@param lines string
---@return string[]
local function sentences_of(lines)
  local sentences = {}
  for number, sentence in ("\n" .. lines):gmatch("\n(%d+)\t([^\t\n]*)") do
    local position = tonumber(number) + 1
    if position <= LAST_SENTENCE and (sentences[position] or "") == "" then
      for gap = #sentences + 1, position - 1 do
        sentences[gap] = ""
      end
      sentences[position] = readable(sentence)
    end
  end
  return sentences
end

---A claim's alternative sets of evidence. Claims and pages spell accents differently, so both are composed.
---@param row any
---@param place string
---@return { page: string, sentence: integer }[][]
local function evidence_sets(row, place)
  if json.type(row) ~= "object" or type(row.claim) ~= "string" or row.label and LABELS[row.label] == nil then
    run.stop(place .. ": expected a FEVER claim, whose label is SUPPORTS, REFUTES or NOT ENOUGH INFO")
  end
  local sets = {}
  for position, set in ipairs(LABELS[row.label] and json.type(row.evidence) == "array" and row.evidence or {}) do
    sets[position] = {}
    for _, entry in ipairs(json.type(set) == "array" and set or { set }) do
      if json.type(entry) ~= "array" or type(entry[3]) ~= "string" or not math.tointeger(entry[4]) then
        run.stop(place .. ": a piece of evidence is [annotation, evidence, page, sentence]")
      end
      table.insert(sets[position], { page = text.compose(entry[3]), sentence = math.tointeger(entry[4]) })
    end
  end
  return sets
end

---@param files claims.RawFile[]
---@param wanted table<string, true>
---@return table[] documents, table<string, table> by_id
local function read_pages(files, wanted)
  local documents, by_id, seen = {}, {}, {}
  for _, file in ipairs(files) do
    if file.name:find("^wiki%-%d+%.jsonl$") and not seen[file.name] then
      seen[file.name] = true
      run.log("reading " .. file.name)
      for page, line in file.rows() do
        if type(page) ~= "table" or type(page.id) ~= "string" or type(page.lines) ~= "string" then
          run.stop(("%s:%d: expected a page with an id and lines"):format(file.place, line))
        end
        local id = text.compose(page.id)
        if wanted[id] and not by_id[id] then
          by_id[id] = { doc_id = id, title = readable((id:gsub("_", " "))), abstract = sentences_of(page.lines) }
          table.insert(documents, by_id[id])
        end
      end
    end
  end
  if not next(seen) then
    run.stop(
      "FEVER's pages, wiki-pages.zip or its wiki-NNN.jsonl, were not found; put them in a folder with the claims"
    )
  end
  return documents, by_id
end

---A set that spans pages gives each its part. One that names a missing page or sentence is left out whole.
---@param row table
---@param sets { page: string, sentence: integer }[][]
---@param pages table<string, table>
---@return table
local function claim_of(row, sets, pages)
  local evidence, cited, seen = json.object(), {}, {}
  for _, set in ipairs(sets) do
    local parts, is_whole = {}, true
    for _, entry in ipairs(set) do
      is_whole = is_whole and pages[entry.page] and (pages[entry.page].abstract[entry.sentence + 1] or "") ~= ""
      parts[entry.page] = parts[entry.page] or {}
      table.insert(parts[entry.page], entry.sentence)
    end
    for _, page in ipairs(is_whole and lists.distinct(lists.pluck(set, "page")) or {}) do
      table.sort(parts[page])
      local key = page .. " " .. table.concat(parts[page], " ")
      if not seen[key] then
        cited[#cited + 1] = not evidence[page] and page or nil
        evidence[page], seen[key] = evidence[page] or {}, true
        table.insert(evidence[page], { label = LABELS[row.label], sentences = parts[page] })
      end
    end
  end
  return { id = row.id, claim = row.claim, cited_doc_ids = cited, evidence = row.label and evidence }
end

---A claim whose evidence is all missing would pass for one with not enough information, so it is left out.
---@param file claims.RawFile
---@param pages table<string, table>
---@param path string
local function write_claims(file, pages, path)
  local next_row, lost = file.rows(), 0
  jsonl.write(path, function()
    for row, line in next_row do
      local claim = claim_of(row, evidence_sets(row, file.place .. ":" .. line), pages)
      if #claim.cited_doc_ids > 0 or not LABELS[row.label] then
        return claim
      end
      lost = lost + 1
    end
  end)
  if lost > 0 then
    run.warn(("%s: claims left out because their evidence is not in the pages: %d"):format(file.place, lost))
  end
end

---@type claims.Dataset
return {
  name = "fever",
  license = "CC BY-SA 3.0",
  base_url = "https://fever.ai/download/fever/",
  downloads = {
    { name = "train.jsonl", sha256 = "eba7e8f87076753f8494718b9a857827af7bf73e76c9e4b75420207d26e588b6" },
    { name = "shared_task_dev.jsonl", sha256 = "e89865bfe1b4dd054e03dd57d7241a6fde24862905f31117cf0cd719f7c78df7" },
    { name = "wiki-pages.zip", sha256 = "4b06d95da6adf7fe02d2796176c670dacccb21348da89cba4c50676ab99665f2" },
  },
  splits = SPLITS,

  convert = function(files, folder)
    local wanted, splits, found = {}, raw_files.find_splits(files, SPLITS)
    if #splits == 0 then
      run.stop("FEVER's claims, such as train.jsonl, were not found; put them in a folder with the pages")
    end
    for _, split in ipairs(splits) do
      for row, line in found[split].rows() do
        for _, set in ipairs(evidence_sets(row, found[split].place .. ":" .. line)) do
          for _, entry in ipairs(set) do
            wanted[entry.page] = true
          end
        end
      end
    end
    local documents, pages = read_pages(files, wanted)
    jsonl.write(fs.join(folder, "corpus.jsonl"), documents)
    for _, split in ipairs(splits) do
      write_claims(found[split], pages, fs.join(folder, ("claims_%s.jsonl"):format(split)))
    end
    return splits
  end,
}
