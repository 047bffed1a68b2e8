---@meta warrant.text

---Sentences, words and spans. Positions and lengths count characters, not bytes, and start at 0.
local text = {}

---@class warrant.Span
---@field text string
---@field start integer
---@field length integer

---@class warrant.SentenceOptions
---@field abbreviations? string[] Further words that never end a sentence.

---Splits into sentences. Blank lines and list items end one; wrapped lines, initials and common
---English abbreviations do not.
---@param content string
---@param options? warrant.SentenceOptions
---@return string[]
function text.sentences(content, options) end

---The sentences with their positions.
---@param content string
---@param options? warrant.SentenceOptions
---@return warrant.Span[]
function text.sentence_spans(content, options) end

---Splits into words by Unicode's rules, without punctuation. Each ideograph is a word.
---@param content string
---@return string[]
function text.words(content) end

---The words with their positions.
---@param content string
---@return warrant.Span[]
function text.word_spans(content) end

---The number of characters.
---@param content string
---@return integer
function text.length(content) end

---Up to `length` characters from `start`, or all the rest.
---@param content string
---@param start integer
---@param length? integer
---@return string
function text.span(content, start, length) end

---Where plain text occurs, without overlaps. With `ignore_spacing`, a space in the query stands for any white space.
---@param content string
---@param query string
---@param options? { ignore_case?: boolean, ignore_spacing?: boolean, limit?: integer }
---@return warrant.Span[]
function text.find(content, query, options) end

---Removes white space from both ends.
---@param content string
---@return string
function text.trim(content) end

---Lower case, in any script.
---@param content string
---@return string
function text.lower(content) end

---One spelling for comparing: NFKC, lower case, single spaces.
---@param content string
---@return string
function text.normalize(content) end

---Only the letters and digits, in lower case and without accents, with a space between words.
---@param content string
---@return string
function text.fold(content) end

---How much wording each text shares with each of the others: `result[text][other]` has the share of either's runs of
---five folded words that both have. A text with fewer words has no share.
---@param texts string[]
---@param others string[]
---@return { of_text?: number, of_other?: number }[][]
function text.overlaps(texts, others) end

---One spelling for accents, and no other change: NFC.
---@param content string
---@return string
function text.compose(content) end

---Replaces control characters, other than line feeds and tabs, as all that the host prints has them replaced.
---@param content string
---@return string
function text.printable(content) end

---The one of `names` that was probably meant, if one is close to what was typed.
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

---Breaks lines at `width`, by default the terminal's, and not at all when output goes to a file or pipe.
---Lines after the first are indented as far as `prefix` reaches.
---@param content string
---@param options? { width?: integer, prefix?: string }
---@return string
function text.wrap(content, options) end

return text
