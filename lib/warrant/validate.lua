---@meta warrant.validate

---Checks that report everything that is wrong. Data that fails a check does not raise.
local validate = {}

---@class warrant.Violation
---@field path string A JSON pointer into the value, such as `/items/0/name`.
---@field keyword string The rule that was broken, such as `required`.
---@field message string

---Checks a value against a JSON Schema, formats included. A schema that is itself wrong raises,
---as does a `$ref` to a file or URL.
---@param schema table|boolean
---@param value any
---@return { valid: boolean, errors: warrant.Violation[] }
function validate.schema(schema, value) end

---@class warrant.Sno
---@field valid boolean There is a c1, and no errors.
---@field hypothesis? string The text of c1.
---@field claims { id: string, text: string, document?: string, line: integer }[] Ids are in lower case.
---@field relations { from: string, label: string, to: string, line: integer }[] Only those between known claims.
---@field errors { line?: integer, message: string }[]

---Parses a Structured Narrative Object. Keywords ignore case; bullets, bold marks, code fences and
---lines of prose are read through. Labels are `supports`, `refutes` and `contrasts`.
---```
---CLAIM[c1]: the hypothesis
---CLAIM[c2] (Document 4983): a sentence of evidence
---RELATION: c2 supports c1
---```
---@param completion string
---@return warrant.Sno
function validate.sno(completion) end

---@class warrant.Citations
---@field valid boolean Something is cited, and nothing that was not given.
---@field cited_ids string[]
---@field fabricated_ids string[] Cited, but not given.
---@field omitted_ids string[] Given, but not cited. That is no failure.
---@field citation_recall? number The share of given documents that are cited.

---Checks citations against the documents that a model was given. Ids are compared as text.
---@param cited warrant.Sno|(string|integer)[]
---@param given (string|integer)[]
---@return warrant.Citations
function validate.citations(cited, given) end

return validate
