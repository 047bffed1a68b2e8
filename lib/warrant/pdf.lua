---@meta warrant.pdf

---Extracts the text of PDF files.
local pdf = {}

---Returns the text of each page, with its lines in the order in which the file draws them. A scanned page has no text,
---and a page that cannot be read is `false`. A file that is damaged or needs a password raises an error.
---@param path string
---@return (string|false)[]
function pdf.pages(path) end

return pdf
