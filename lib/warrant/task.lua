---@meta warrant.task

---Runs a function on many items concurrently. Each call is a task. While one task waits for a model or for HTTP the
---others go on, and warrant batches their model calls. Maps can be nested, and each task has its own `math.random`
---stream. The samples that a task gets from a language model are determined by its item's `id`, or else by the item's
---strings, integers and booleans.
local task = {}

---@class warrant.MapOptions
---@field concurrency? integer The most calls to run at once. Default 64.

---Calls `each` on every item, and returns the results in the order of the items. The first error cancels the other
---calls and is raised.
---@generic T, R
---@param items T[]|fun(): T? A list, or an iterator, which is read only as fast as calls can be started.
---@param each fun(item: T, index: integer): R?
---@param options? warrant.MapOptions
---@return R[]
function task.map(items, each, options) end

---Like `task.map`, but records failures and goes on. A fatal error still ends it.
---@generic T, R
---@param items T[]|fun(): T?
---@param each fun(item: T, index: integer): R?
---@param options? warrant.MapOptions
---@return (R|false)[] results A failed item's result is false.
---@return { index: integer, error: string }[] failures In the order of the items.
function task.try_map(items, each, options) end

---Waits, while other tasks go on.
---@param seconds number
function task.sleep(seconds) end

---Calls a function, and catches only the errors that would fail a single item. Unlike `pcall`, it lets through an error
---that ends the experiment, such as an unknown model or `run.stop`.
---@param body function
---@return string? problem
---@return any ... What it returned.
function task.attempt(body) end

return task
