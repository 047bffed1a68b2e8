-- Splits plain text or Markdown into headings, paragraphs, list items, table rows and code. The module is a function.

local text = require("warrant.text")

---@class claims.Block
---@field kind "heading"|"paragraph"|"item"|"row"|"header"|"code"
---@field text string As written, without the mark of a heading or an item.
---@field start integer In characters, from 0.
---@field lead? string For an item, the sentence that introduces its list.
---@field is_denied? boolean That sentence says what not to do, so the item alone would mean the reverse.
---@field in_words? string For a row, each cell after the name of its column.

---A line that is shorter than this, in bytes, was not wrapped.
local SHORT_LINE = 60
local FENCE = "^```+[%w+#-]*$"
---These state facts, and a program does not.
local NOT_CODE = { json = true, yaml = true, csv = true, markdown = true, md = true, text = true, txt = true }
---In bytes. Each item of its list may repeat it.
local LONGEST_LEAD = 250
local ITEM_MARKS = { "^[-*+]%s+()", "^•%s*()", "^◦%s*()", "^%d%d?[.)]%s+()", "^%(%d%d?%)%s+()" }

---@param line string
---@return string[]? # Nil unless it could be a row of a table.
local function cells_of(line)
  local separator = line:find("|", 1, true) and "|" or line:find("\t", 1, true) and "\t"
  local cells = {}
  if not separator then
    return nil
  end
  for cell in (line:gsub("^|", ""):gsub("|$", "") .. separator):gmatch("(.-)" .. separator) do
    table.insert(cells, text.trim(cell))
  end
  return #cells > 1 and cells or nil
end

---@param header string[]
---@param cells string[]
---@return string
local function row_in_words(header, cells)
  local parts = {}
  for column, cell in ipairs(cells) do
    local name = header[column] or ""
    parts[#parts + 1] = cell ~= "" and (name ~= "" and name .. ": " or "") .. cell or nil
  end
  return table.concat(parts, "; ") .. "."
end

---@param content string
---@return { text: string, start: integer, first: integer }[] # Trimmed, with its first character and its first byte.
local function lines_of(content)
  local lines, characters = {}, 0
  for first, line in (content .. "\n"):gmatch("()([^\n]*)\n") do
    local trimmed = text.trim(line)
    local indent = (line:find(trimmed, 1, true) or 1) - 1
    table.insert(
      lines,
      { text = trimmed, start = characters + text.length(line:sub(1, indent)), first = first + indent }
    )
    characters = characters + text.length(line) + 1
  end
  return lines
end

---A first row with numbers is data, unless a rule stands under it.
---@param row string
---@param below string
---@return boolean
local function is_header(row, below)
  return not below:find("[^%s|:-]") or not (row:find("[|\t]%s*%p?%d") and not row:find("[|\t]%s*[12]%d%d%d%f[%D]"))
end

---@param lead string
---@return boolean
local function denies(lead)
  local folded = " " .. text.fold(lead) .. " "
  return (folded:find(" not ") or folded:find(" never ") or folded:find(" avoid ") or folded:find("n t ")) ~= nil
end

---@param above string
---@param line string
---@return boolean
local function is_wrapped(above, line)
  local is_field = line:find("^[^:.]+:%s") and #line:match("^[^:]*") < 30 and not line:find("^%l+%s")
  return not is_field and not above:find("[.!?:]$") and (#above >= SHORT_LINE or line:find("^%l") ~= nil)
end

---@param line string
---@return "heading"|"item"|"paragraph" kind, integer first_byte
local function kind_of(line)
  for _, mark in ipairs(ITEM_MARKS) do
    if line:find(mark) then
      return "item", line:match(mark)
    end
  end
  local first = line:match("^#+%s+()") or line:find("^%*%*[^*]*[^*.!]%*%*:?$")
  return first and "heading" or "paragraph", first or 1
end

---@param content string
---@return claims.Block[]
return function(content)
  local lines, blocks, ranges = lines_of(content), {}, {}
  local last_fence, header, lead, fence, open = 0, nil, nil, nil, nil
  for number, line in ipairs(lines) do
    last_fence = line.text:find(FENCE) and number or last_fence
  end
  for number, line in ipairs(lines) do
    local written, cells = line.text, cells_of(line.text)
    local below = lines[number + 1] and cells_of(lines[number + 1].text)
    local kind, first = kind_of(written)
    local block = { kind = kind, start = line.start + text.length(written:sub(1, first - 1)) }
    header = cells and header
    if written:find(FENCE) then
      -- A fence that is never closed hides nothing.
      fence, open =
        not fence and number < last_fence and (NOT_CODE[written:match("%a*$"):lower()] and "data" or "code"), nil
    elseif not written:find("[^%s|:=*_~-]") then
      open = nil
    elseif open and kind == "paragraph" and not (cells and below) and is_wrapped(lines[number - 1].text, written) then
      ranges[open][2] = line.first + #written - 1
    else
      if fence == "code" then
        block.kind = "code"
      elseif cells and header then
        block.kind, block.in_words = "row", row_in_words(header, cells)
      elseif cells and below and #below == #cells and is_header(written, lines[number + 1].text) then
        block.kind, header = "header", cells
      end
      block.lead = block.kind == "item" and lead or nil
      block.is_denied = block.lead and denies(block.lead)
      if block.kind ~= "item" or written:find(":%**$") then
        local introduction = (block.kind == "heading" or written:find(":%**$")) and text.sentences(written:sub(first))
          or {}
        lead = #(introduction[#introduction] or "") <= LONGEST_LEAD and introduction[#introduction] or nil
      end
      table.insert(blocks, block)
      ranges[block] = { line.first + first - 1, line.first + #written - 1 }
      open = not fence and (block.kind == "paragraph" or block.kind == "item") and block or nil
    end
  end
  for _, block in ipairs(blocks) do
    block.text = content:sub(table.unpack(ranges[block]))
  end
  return blocks
end
