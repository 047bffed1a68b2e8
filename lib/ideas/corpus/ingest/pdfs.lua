---Finds a source's PDF by its title, and gets its text.

local fs = require("warrant.fs")
local process = require("warrant.process")
local run = require("warrant.run")
local titles = require("ideas.titles")

local pdfs = {}

local TIMEOUT_SECONDS = 120
---In bytes. Titles that match by prefix agree in at least so much of their keys.
local BUCKET = 12
local FEWEST_CODES = 4

---@class ideas.Pdf : ideas.Title
---@field path string

---@alias ideas.PdfIndex table<string, ideas.Pdf[]>

---@param folders string[]
---@return ideas.PdfIndex
function pdfs.index(folders)
  local shelf = {}
  for _, folder in ipairs(folders) do
    for _, path in ipairs(fs.is_dir(folder) and fs.list(folder) or {}) do
      local stem = fs.name(path):match("^([^.].*)%.[Pp][Dd][Ff]$")
      -- Both ways, since a title may itself hold a year.
      for _, name in ipairs({ stem, stem and stem:match("^.-_%d%d%d%d%l?_(.+)") }) do
        local title = titles.read(name)
        local bucket = title.key:sub(1, BUCKET)
        shelf[bucket] = shelf[bucket] or {}
        table.insert(shelf[bucket], { key = title.key, is_long = title.is_long, path = path })
      end
    end
  end
  return shelf
end

---The one whose name is nearest in length, so that an equal one wins.
---@param shelf ideas.PdfIndex
---@param title string
---@return ideas.Pdf?
function pdfs.find(shelf, title)
  local wanted, best = titles.read(title), nil
  for _, pdf in ipairs(shelf[wanted.key:sub(1, BUCKET)] or {}) do
    local is_nearer = not best or math.abs(#pdf.key - #wanted.key) < math.abs(#best.key - #wanted.key)
    best = is_nearer and titles.match(pdf, wanted) and pdf or best
  end
  return best
end

---@param code string
---@return string
local function character(code)
  local number = math.tointeger(tonumber(code)) or 0
  local is_printable = number >= 32 and number < 127 or number >= 160 and number < 256
  return is_printable and utf8.char(number) or (number == 10 or number == 13) and "\n" or " "
end

---Some fonts come out as `/C77/C101…`, their characters' codes. Where they are most of a text, all are read; elsewhere
---only long runs, since "/C12" also occurs in ordinary text.
---@param content string
---@return string
function pdfs.decoded(content)
  if not content:find(("/C%d+"):rep(FEWEST_CODES)) then
    return content
  end
  local all = content:gsub("/C(%d+)", character)
  if #all < #content / 2 then
    return all
  end
  return (
    content:gsub("/C[/C%d]+", function(codes)
      local read, count = codes:gsub("/C(%d+)", character)
      return count >= FEWEST_CODES and read or nil
    end)
  )
end

---Cached under the file's digest. A failure raises, and is not cached.
---@param path string
---@param cache_dir string
---@return string
function pdfs.text(path, cache_dir)
  local cached = fs.join(cache_dir, "source_text", fs.digest(path) .. ".txt")
  if not fs.exists(cached) then
    -- From "./", a name that starts with a dash is no option.
    local ran = process.run({ "pdftotext", "-enc", "UTF-8", fs.join(".", path), "-" }, { timeout = TIMEOUT_SECONDS })
      or run.stop(
        "PDFs need pdftotext: `apt install poppler-utils`, `dnf install poppler-utils` or `brew install poppler`"
      )
    if not ran.ok then
      error(("pdftotext cannot read %s: %s"):format(path, ran.stderr:match("([^\n]*)%s*$")), 0)
    end
    fs.write(cached, ran.stdout)
  end
  return pdfs.decoded(fs.read(cached))
end

return pdfs
