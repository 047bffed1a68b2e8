---@meta warrant.text

---Splits, searches, normalizes and formats text. Positions and lengths count characters, not bytes, and positions start
---at 0.
local text = {}

---@class warrant.Span
---@field text string
---@field start integer
---@field length integer

---@class warrant.SentenceOptions
---@field abbreviations? string[] Extra words that never end a sentence.

---Splits a text into sentences. A blank line or a list item ends a sentence. Wrapped lines, initials and common English
---abbreviations do not.
---@param content string
---@param options? warrant.SentenceOptions
---@return string[]
function text.sentences(content, options) end

---Like `text.sentences`, with the position of each sentence.
---@param content string
---@param options? warrant.SentenceOptions
---@return warrant.Span[]
function text.sentence_spans(content, options) end

---Splits into words by Unicode's rules, without punctuation. Each ideograph is a word.
---@param content string
---@return string[]
function text.words(content) end

---Like `text.words`, with the position of each word.
---@param content string
---@return warrant.Span[]
function text.word_spans(content) end

---The number of characters.
---@param content string
---@return integer
function text.length(content) end

---Returns up to `length` characters from `start`, or by default the rest of the text.
---@param content string
---@param start integer
---@param length? integer
---@return string
function text.span(content, start, length) end

---Finds the occurrences of plain text, without overlaps. With `ignore_spacing`, a space in the query matches any white
---space.
---@param content string
---@param query string
---@param options? { ignore_case?: boolean, ignore_spacing?: boolean, limit?: integer }
---@return warrant.Span[]
function text.find(content, query, options) end

---Removes white space from both ends.
---@param content string
---@return string
function text.trim(content) end

---Converts to lower case, in any writing system.
---@param content string
---@return string
function text.lower(content) end

---Normalizes a text for comparison: Unicode NFKC, lower case and single spaces.
---@param content string
---@return string
function text.normalize(content) end

---Keeps only the letters and digits, in lower case and without accents, with one space between words.
---@param content string
---@return string
function text.fold(content) end

---Measures how much wording each text shares with each of the others, by their 5-grams of words after `text.fold`. In
---`result[text][other]`, `of_text` and `of_other` are the shares of each one's 5-grams that both have. The share is nil
---for a text of fewer than five words.
---@param texts string[]
---@param others string[]
---@return { of_text?: number, of_other?: number }[][]
function text.overlaps(texts, others) end

---Applies Unicode NFC, which gives each accented letter one encoding and changes nothing else.
---@param content string
---@return string
function text.compose(content) end

---Replaces control characters other than line feeds and tabs, as warrant does in everything that it prints.
---@param content string
---@return string
function text.printable(content) end

---Returns the name that was probably meant, if one of `names` is close to what was typed.
---@param typed string
---@param names string[]
---@return string?
function text.near_miss(typed, names) end

---The SHA-256 of a string, in hexadecimal.
---@param content string
---@return string
function text.digest(content) end

---Lays out rows of cells as lines whose columns line up.
---@param rows (string|number)[][]
---@return string
function text.columns(rows) end

---Wraps lines at `width`. By default it wraps at the terminal's width, and not at all when the output goes to a file or
---a pipe. Lines after the first are indented by the width of `prefix`.
---@param content string
---@param options? { width?: integer, prefix?: string }
---@return string
function text.wrap(content, options) end

return text
