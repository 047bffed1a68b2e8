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

---The part of the manifest's `provenance` that is known so far: the version, arguments and flags, each Lua file that
---has been loaded, and each model that has been called.
---@return { version: string, lua: { path: string, origin: string, sha256: string }[], models: table[], [string]: any }
function run.provenance() end

---Has a function called if the run ends with an error, even Ctrl-C, SIGTERM, a hang-up or another that `pcall` cannot
---catch. It may write files, but cannot wait for a model. A string that it returns replaces the error's message.
---`kill -9` and a second Ctrl-C leave it no time.
---@param last_words fun(message: string, is_interrupt: boolean): string?
---@return fun() withdraw
function run.on_stop(last_words) end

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

---Declares a file that the command will replace. Call it before the work. It stops the run as `run.misuse` does if the
---file is one that the run has read, or one of `inputs`. It also stops if the file holds anything but what this command
---last wrote there, unless `--overwrite` is given. Writing the file whole checks that again. An experiment's `--output`
---gets all this.
---@param flag string What names the file in messages: its flag, such as `--report`, or the command.
---@param path? string Nil passes.
---@param inputs? table<any, string?> Files that the run has yet to read.
function run.check_output(flag, path, inputs) end

---Whether `--overwrite` was given.
---@return boolean
function run.may_overwrite() end

---@class warrant.Report

---What a command's `main` returns to have one result for people and another for `--json`. With a `failure`, the result
---is still printed, and the command then exits with 1.
---@param text string Printed in place of the table of metrics.
---@param summary table<string, any>
---@param failure? string
---@return warrant.Report
function run.report(text, summary, failure) end

---Runs another of warrant's command lines, such as `{ "claims", "eval", "--limit=5" }`, with this one's config, seed,
---device and other shared options. It prints as it would alone, and has a run and a budget of its own. Other tasks
---wait meanwhile.
---@param words string[]
---@return { ok: boolean, code: integer, summary: table<string, any> } # The summary is that of `--json`.
function run.command(words) end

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
