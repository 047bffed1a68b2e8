---@meta warrant.validate

---Validates JSON values, and the arguments and citations that models write. Each check returns everything that is
---wrong, and invalid data raises no error.
local validate = {}

---@class warrant.Violation
---@field path string A JSON pointer into the value, such as `/items/0/name`.
---@field keyword string The rule that was broken, such as `required`.
---@field message string

---Checks a value against a JSON Schema, including its formats. An invalid schema raises an error, and so does a `$ref`
---to a file or URL.
---@param schema table|boolean
---@param value any
---@return { valid: boolean, errors: warrant.Violation[] }
function validate.schema(schema, value) end

---A parsed structured narrative object (SNO): an argument written as numbered claims and the relations between them.
---The claim c1 is the main one.
---@class warrant.Sno
---@field valid boolean It has a claim c1, and no errors.
---@field hypothesis? string The text of c1.
---@field claims { id: string, text: string, document?: string, line: integer }[] Ids are in lower case.
---@field relations { from: string, label: string, to: string, line: integer }[] Only those between known claims.
---@field errors { line?: integer, message: string }[]

---Parses a structured narrative object (SNO) from a model's reply. Keywords may be in any case, and bullets, bold
---marks, code fences and lines of prose are tolerated. A relation is `supports`, `refutes` or `contrasts`.
---
---```text
---CLAIM[c1]: the hypothesis
---CLAIM[c2] (Document 4983): a sentence of evidence
---RELATION: c2 supports c1
---```
---@param completion string
---@return warrant.Sno
function validate.sno(completion) end

---@class warrant.Citations
---@field valid boolean At least one document is cited, and every cited document was given.
---@field cited_ids string[]
---@field fabricated_ids string[] Cited, but not given.
---@field omitted_ids string[] Given, but not cited. These do not make the citations invalid.
---@field citation_recall? number The share of given documents that are cited.

---Checks citations against the documents that a model was given. Ids are compared as text.
---@param cited warrant.Sno|(string|integer)[]
---@param given (string|integer)[]
---@return warrant.Citations
function validate.citations(cited, given) end

return validate
