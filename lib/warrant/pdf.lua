---@meta warrant.pdf

---The text of PDF files.
local pdf = {}

---Each page's text, line by line in the order that the file draws it. A scanned page has none, and a page that cannot
---be read is `false`. A file that is damaged or needs a password raises.
---@param path string
---@return (string|false)[]
function pdf.pages(path) end

return pdf
