---@meta warrant.run

---The run under way, and those that are stored. An experiment always leaves a run; another script
---leaves one once it calls `run.id`, `run.dir` or `run.record`.
local run = {}

---The seed from `--seed` or the config. Default 0.
---@return integer
function run.seed() end

---This run's id.
---@return string
function run.id() end

---This run's folder, for files of its own.
---@return string
function run.dir() end

---Adds fields to the manifest's payload, which `--json` prints too. Those under `metrics`, numbers or `json.null`, join
---the table of metrics.
---@param fields table<string, any>
function run.record(fields) end

---How this run's model calls have been served so far. A shared call waited for an identical one.
---@return { computed: integer, cached: integer, shared: integer, truncated: integer, cut_off: integer }
function run.calls() end

---Writes a note to standard error, unless `--quiet` is given.
---@param message string
function run.log(message) end

---Writes a warning to standard error.
---@param message string
function run.warn(message) end

---Raises an error that ends the whole experiment, where `error` would fail only the item.
---@param message string
---@return any never
function run.stop(message) end

---The same for a wrong command line, which exits with 2.
---@param message string
---@return any never
function run.misuse(message) end

---@class warrant.Lock

---Takes a lock that one task of one process in this workspace can have. Hold it in a `<close>` variable; it also ends
---with its process. It waits for its turn, or with `wait = false` gives nil.
---@param name string
---@param options? { wait?: boolean }
---@return warrant.Lock?
function run.lock(name, options) end

---@class warrant.StoredRun
---@field id string
---@field dir string
---@field rows? string The path of its rows.
---@field manifest table

---The stored run with this id, or the only one whose id starts or ends so.
---@param id string
---@return warrant.StoredRun
function run.find(id) end

---The stored runs, newest first.
---@param stage? string
---@return warrant.StoredRun[]
function run.list(stage) end

---The newest complete run with no limit or shard, else the newest complete one, else the newest.
---It says on standard error which it took.
---@param stage? string
---@return warrant.StoredRun?
function run.latest(stage) end

return run
