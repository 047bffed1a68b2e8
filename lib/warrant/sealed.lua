---@meta warrant.sealed

---A tamper-evident store of JSON records. Each record is a file that is written once, and its digest goes into a
---hash-chained ledger. Many processes can write to one store, and killing one does not damage it.
local sealed = {}

---Opens a store, without touching any file. The first write creates the folder and the ledger, and adopts the files
---that are already there, which means that it enters them in the ledger as they are. Nothing is adopted with `adopt =
---false`, or in a store whose ledger was removed.
---@param folder string
---@param options? { schema?: table, adopt?: boolean } `schema` is a JSON Schema that each new record must fit.
---@return warrant.SealedStore
function sealed.open(folder, options) end

---Returns a text as a record would hold it, with a placeholder for each API key. If you store a text's digest, compute
---it from this.
---@param content string
---@return string
function sealed.without_keys(content) end

---@class warrant.SealedStore
---@field folder string
local SealedStore = {}

---Writes a record, and returns once it and its ledger entry are on disk. It raises an error if the name is taken, or
---one that lists every way in which the record breaks the schema. A record is limited to 64 MiB, and API keys are
---removed from it.
---@param name string A path inside the store, such as `2026/a.json`, of up to 255 bytes.
---@param record any
---@return { path: string, sha256: string, head: string }
function SealedStore:write(name, record) end

---Reads one record.
---@param name string
---@return any
function SealedStore:read(name) end

---Iterates over all files but the ledger and hidden ones, in no particular order and in constant memory. Each step
---gives a name and the record, or a name, nil and the reason why it cannot be read. To go faster, pass only the fields
---that you need, as in `fields = { id = true, meta = { time = true } }`. These files are not recorded in the run's
---manifest.
---@param options? { fields?: table }
---@return fun(): string?, any, string?
function SealedStore:files(options) end

---@class warrant.SealProblem
---@field kind "edited"|"removed"|"slipped_in"|"unreadable"|"broken_ledger"|"no_ledger"|"unknown_head"
---@field path string A path inside the store.
---@field message string

---@class warrant.SealVerdict
---@field problems warrant.SealProblem[] Empty if the store is intact. A missing or empty ledger is a problem.
---@field head? string The hash of the last ledger entry, or nil if there is none.
---@field entries integer
---@field adopted integer The number of entries for files that were there before the ledger.
---@field head_seq? integer The position, from 1, of the entry that has the head that you passed.
---@field drafted? string A record whose writer was killed just before giving the file its final name. The next write
---finishes that.

---Checks the files against the ledger, and changes nothing. Writers wait until it is done. `only` restricts the check
---to one file. Anyone who can edit a record can also rewrite the ledger, and the only way to detect that is to pass a
---`head` that you kept elsewhere.
---@param options? { head?: string, only?: string } `head` is an earlier head, or at least its first 16 digits.
---@return warrant.SealVerdict
function SealedStore:verify(options) end

return sealed
