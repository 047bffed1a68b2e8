-- Finds a source's PDF by its title, and extracts its text.

local fs = require("warrant.fs")
local process = require("warrant.process")
local run = require("warrant.run")
local titles = require("ideas.titles")

local pdfs = {}

local TIMEOUT_SECONDS = 120
---PDFs are indexed by this many bytes of their title, which any two matching titles share.
local PREFIX_BYTES = 12
local FEWEST_CODES = 4

---@class ideas.Pdf : ideas.Title
---@field path string

---@alias ideas.PdfIndex table<string, ideas.Pdf[]>

---@param folders string[]
---@return ideas.PdfIndex
function pdfs.index(folders)
  local pdf_index = {}
  for _, folder in ipairs(folders) do
    for _, path in ipairs(fs.is_dir(folder) and fs.list(folder) or {}) do
      local stem = fs.name(path):match("^([^.].*)%.[Pp][Dd][Ff]$")
      -- Indexed with and without an "Author_2020_" prefix, since a title may itself hold a year.
      for _, name in ipairs({ stem, stem and stem:match("^.-_%d%d%d%d%l?_(.+)") }) do
        local title = titles.read(name)
        local prefix = title.key:sub(1, PREFIX_BYTES)
        pdf_index[prefix] = pdf_index[prefix] or {}
        table.insert(pdf_index[prefix], { key = title.key, is_long = title.is_long, path = path })
      end
    end
  end
  return pdf_index
end

---Of several matching PDFs, gives the one whose name is nearest in length, so that an exact match wins.
---@param pdf_index ideas.PdfIndex
---@param title string
---@return ideas.Pdf?
function pdfs.find(pdf_index, title)
  local wanted, best = titles.read(title), nil
  for _, pdf in ipairs(pdf_index[wanted.key:sub(1, PREFIX_BYTES)] or {}) do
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
