---@meta warrant.task

---Runs a function on many items at once. While one call waits for a model or HTTP the others go on,
---and the host batches what they ask. Maps nest, and each call has its own `math.random` stream.
---A call's sampled replies follow from its item's `id`, or else from the item's texts, integers and booleans.
local task = {}

---@class warrant.MapOptions
---@field concurrency? integer Calls under way at a time. Default 64.

---Gives the results in the order of the items. The first error cancels the other calls and is raised.
---@generic T, R
---@param items T[]|fun(): T? A list, or an iterator that is read only as there is room.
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

---Calls a function, and catches only an error that would fail the item. Unlike `pcall` it lets pass one that
---ends an experiment, such as an unknown model or `run.stop`.
---@param body function
---@return string? problem
---@return any ... What it returned.
function task.attempt(body) end

return task
