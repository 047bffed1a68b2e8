---@meta warrant.system

---The machine, its clock and its terminal. Nothing here follows `--seed`.
local system = {}

---Unix seconds, to the microsecond.
---@return number
function system.now() end

---A random UUID.
---@return string
function system.uuid() end

---@class warrant.Load
---@field memory number The share in use, of the machine's or the container's, whichever is fuller.
---@field cpu number What the other processes that this one can see use, as a share of `cpus`.
---@field memory_bytes integer The container's limit, else the machine's memory.
---@field cpus integer Those that its quota and affinity allow.

---Watches the machine for 0.2 seconds, while other tasks go on.
---@return warrant.Load
function system.load() end

---The next line of standard input, or nil at its end. Unlike `io.read`, Ctrl-C ends the wait. The prompt shows only on
---a terminal. Do not mix the two, since each reads ahead.
---@param prompt? string
---@return string?
function system.read_line(prompt) end

return system
