---@meta warrant.run

---Gives a script access to the current run and to stored runs. A run is a folder under `artifacts/` with a manifest
---that records what was done. An experiment always stores a run. Any other script stores one once it calls `run.id`,
---`run.dir` or `run.record`.
local run = {}

---The seed from `--seed` or the config. Default 0.
---@return integer
function run.seed() end

---This run's id.
---@return string
function run.id() end

---This run's folder, where the script can keep extra files.
---@return string
function run.dir() end

---Adds fields to the `payload` of the run's manifest, which `--json` also prints. Fields under `metrics` must be
---numbers or `json.null`, and appear in the table of metrics.
---@param fields table<string, any>
function run.record(fields) end

---Counts this run's model calls so far, by how they were answered. A shared call used the result of an identical call
---that was already under way.
---@return { computed: integer, cached: integer, shared: integer, truncated: integer, cut_off: integer }
function run.calls() end

---The part of the manifest's `provenance` that is known so far: the version, arguments and flags, each Lua file that
---has been loaded, and each model that has been called.
---@return { version: string, lua: { path: string, origin: string, sha256: string }[], models: table[], [string]: any }
function run.provenance() end

---Registers a function to call if the run ends with an error. That includes Ctrl-C, SIGTERM, a hang-up and other errors
---that `pcall` cannot catch, but not `kill -9` or a second Ctrl-C. The function may write files, but cannot wait for a
---model. If it returns a string, that replaces the error's message.
---@param hook fun(message: string, is_interrupt: boolean): string?
---@return fun() unregister Call it to remove the hook.
function run.on_stop(hook) end

---Writes a note to standard error, unless `--quiet` is given.
---@param message string
function run.log(message) end

---Writes a warning to standard error.
---@param message string
function run.warn(message) end

---Raises an error that ends the whole experiment. Lua's own `error` would fail only the current item.
---@param message string
---@return any never
function run.stop(message) end

---Like `run.stop`, but for a mistake on the command line. The exit code is 2.
---@param message string
---@return any never
function run.misuse(message) end

---Checks that the command may replace a file. Call it before the work starts. It stops the run, as `run.misuse` does,
---if the run has read the file or the file is in `inputs`. Unless `--overwrite` is given, it also stops if the file
---holds anything but what this command last wrote there. That is checked again when the whole file is written. An
---experiment's `--output` gets these checks automatically.
---@param flag string What to call the file in messages: its flag, such as `--report`, or the command.
---@param path? string If it is nil, nothing is checked.
---@param inputs? table<any, string?> Files that the run will read later.
function run.check_output(flag, path, inputs) end

---Whether `--overwrite` was given.
---@return boolean
function run.may_overwrite() end

---@class warrant.Report

---Builds a result for a command's `main` to return, with text for people and a summary for `--json`. With a `failure`,
---the result is still printed, and the command then exits with code 1.
---@param text string Printed in place of the table of metrics.
---@param summary table<string, any>
---@param failure? string
---@return warrant.Report
function run.report(text, summary, failure) end

---Runs another warrant command, such as `{ "claims", "eval", "--limit=5" }`, with this run's config, seed, device and
---other shared options. It prints its usual output, and has a run and a budget of its own. Other tasks wait until it
---ends.
---@param arguments string[]
---@return { ok: boolean, code: integer, summary: table<string, any> } # The summary is what `--json` prints.
function run.command(arguments) end

---@class warrant.Lock

---Takes a named lock, which only one task of one process in this workspace can hold at a time. Keep it in a `<close>`
---variable. It is also released when the process ends. The call waits for the lock, or with `wait = false` returns nil
---if the lock is taken.
---@param name string
---@param options? { wait?: boolean }
---@return warrant.Lock?
function run.lock(name, options) end

---@class warrant.StoredRun
---@field id string
---@field dir string
---@field rows? string The path of its rows.
---@field manifest table

---Finds the stored run with this id, or the only one whose id starts or ends with it.
---@param id string
---@return warrant.StoredRun
function run.find(id) end

---Lists the stored runs, newest first. A stage is the folder under `artifacts/` that holds one command's runs.
---@param stage? string
---@return warrant.StoredRun[]
function run.list(stage) end

---Finds the newest complete run that had no limit or shard. If there is none it takes the newest complete run, and
---failing that the newest run. It says on standard error which one it took.
---@param stage? string
---@return warrant.StoredRun?
function run.latest(stage) end

return run
