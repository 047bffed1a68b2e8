---Reads text, Markdown and PDF files: a folder of them as a corpus, and one as a draft.

local fs = require("warrant.fs")
local lists = require("claims.lists")
local markdown = require("claims.prose.markdown")
local pages = require("claims.prose.pages")
local pdf = require("warrant.pdf")
local run = require("warrant.run")
local text = require("warrant.text")

local prose = {}

local KINDS = { txt = "text", text = "text", md = "text", markdown = "text", pdf = "pdf" }

---A piece of a draft with fewer words is taken for a label or a heading, and is not checked.
prose.least_words = 3

---The kind of file that an extension names. Markdown counts as text.
---@param path string
---@return "text"|"pdf"|nil
function prose.kind(path)
  return KINDS[text.lower(path:match("%.(%w+)$") or "")]
end

---@param items (string|integer)[]
---@return string
local function short_list(items)
  return table.concat(items, ", ", 1, math.min(#items, 20))
    .. (#items > 20 and (" and %d more"):format(#items - 20) or "")
end

---@param path string
---@return claims.PlacedSentence[] sentences, string? title
local function read(path)
  if prose.kind(path) ~= "pdf" then
    return markdown.sentences(fs.read(path))
  end
  local contents, unread = pdf.pages(path), {}
  for page, content in ipairs(contents) do
    unread[#unread + 1] = not (content and content:find("%S")) and page or nil
  end
  if #unread > 0 and #unread < #contents then
    run.warn(("%s: no text could be read on page %s"):format(path, short_list(unread)))
  end
  return pages.sentences(contents), nil
end

---@param path string
---@param id string
---@return claims.Document? document, string? why_not
local function document_of(path, id)
  local is_read, found, title = pcall(read, path)
  if not is_read then
    return nil, tostring(found)
  elseif #found == 0 then
    return nil, path .. " has no text" .. (prose.kind(path) == "pdf" and "; a scan needs OCR first" or "")
  end
  return { id = id, title = title or "", sentences = lists.pluck(found, "text"), file = path, places = found }
end

---Lists a folder's files, except hidden ones and those that editors keep beside an open file.
---@param folder string
---@return string[]
local function files_in(folder)
  local files = {}
  for _, path in ipairs(fs.walk(folder, { skip_hidden = true })) do
    if not utf8.len(path) then
      run.warn("left out: a file whose name is not UTF-8, in " .. folder)
    elseif not path:find("/~[^/]*$") then
      table.insert(files, path)
    end
  end
  return files
end

---Reads each file as a document, whose id is its path within the folder. A file that cannot be read is left out with a
---warning.
---@param path string A folder, or one file.
---@param checked? string The file whose claims are checked. It is left out, because it would support itself.
---@return claims.Corpus
function prose.corpus(path, checked)
  local corpus, left_out, others = { path = path, documents = {}, by_id = {} }, {}, {}
  for _, file in ipairs(fs.is_dir(path) and files_in(path) or { path }) do
    local id = file == path and assert(fs.name(file)) or (file:sub(#path + 1):gsub("^/+", ""))
    if checked and fs.is_same(file, checked) then
      run.log(file .. " is the file being checked, so it is left out of the corpus")
    elseif prose.kind(file) then
      local document, why_not = document_of(file, id)
      corpus.documents[#corpus.documents + 1], corpus.by_id[id] = document, document
      if why_not then
        run.warn("left out: " .. why_not)
        table.insert(left_out, file)
      end
    else
      table.insert(others, id)
    end
  end
  if #others > 0 then
    run.warn(
      ("only text, Markdown and PDF files are read from %s, so these are skipped: %s"):format(path, short_list(others))
    )
  end
  if #left_out > 0 then
    run.record({ unread_files = left_out })
  end
  return #corpus.documents > 0 and corpus or run.stop(path .. " has no text, Markdown or PDF file with text")
end

---Reads each sentence of a draft as a claim, except questions and fragments.
---@param path string
---@return claims.Claim[]
function prose.claims(path)
  local claims, skipped = {}, 0
  for _, sentence in ipairs((read(path))) do
    if #text.words(sentence.text) >= prose.least_words and not sentence.text:find("%?$") then
      local place = sentence.page and ("%s, page %d"):format(path, sentence.page)
        or ("%s:%d"):format(path, sentence.line)
      table.insert(claims, { text = sentence.text, cited = {}, place = place })
    else
      skipped = skipped + 1
    end
  end
  if skipped > 0 then
    run.log(("not checked: %d questions or pieces of under %d words"):format(skipped, prose.least_words))
  end
  return #claims > 0 and claims or run.stop(path .. " has no sentence to check")
end

return prose
