---@meta warrant.sealed

---A folder of JSON records that are written once, with a hash-chained ledger of their digests. Any number of processes
---may write to it, and be killed.
local sealed = {}

---It touches no file. The first write makes the folder and the ledger, and adopts the files that are there: it seals
---them as it finds them. It adopts none with `adopt = false`, or in a store whose ledger was removed.
---@param folder string
---@param options? { schema?: table, adopt?: boolean } `schema` is a JSON Schema that each new record must fit.
---@return warrant.SealedStore
function sealed.open(folder, options) end

---A text as a record would hold it, with a mark in place of each API key. Take a digest of this, not of the text.
---@param content string
---@return string
function sealed.without_keys(content) end

---@class warrant.SealedStore
---@field folder string
local SealedStore = {}

---Returns once the record and its entry are on disk. It raises if the name is taken, or with every way in which the
---record breaks the schema. A record is limited to 64 MiB, and API keys are taken out of it.
---@param name string A path inside the store, such as `2026/a.json`, of up to 255 bytes.
---@param record any
---@return { path: string, sha256: string, head: string }
function SealedStore:write(name, record) end

---One record.
---@param name string
---@return any
function SealedStore:read(name) end

---Goes through all files but the ledger and hidden ones, in no order and in flat memory. Each step gives a name, and
---the record or else nil and why it cannot be read. `fields = { id = true, meta = { time = true } }` builds only those
---fields, which is faster. The files do not go into the run's manifest.
---@param options? { fields?: table }
---@return fun(): string?, any, string?
function SealedStore:files(options) end

---@class warrant.SealProblem
---@field kind "edited"|"removed"|"slipped_in"|"unreadable"|"broken_ledger"|"no_ledger"|"unknown_head"
---@field path string Inside the store.
---@field message string

---@class warrant.SealVerdict
---@field problems warrant.SealProblem[] Empty if the store is intact. A missing or empty ledger is a problem.
---@field head? string The hash of the last entry. Nil if there is none.
---@field entries integer
---@field adopted integer The entries of files that were there before the ledger.
---@field head_seq? integer Which entry has the given head, from 1.
---@field drafted? string A record whose writer was killed just before naming it. The next write names it.

---Holds the files against the ledger, and changes nothing. Whoever can edit a record can also rewrite the ledger, and
---only a `head` that was kept elsewhere shows that. Writers wait meanwhile. `only` names the one file to check.
---@param options? { head?: string, only?: string } `head` is an earlier head, or at least its first 16 digits.
---@return warrant.SealVerdict
function SealedStore:verify(options) end

return sealed
