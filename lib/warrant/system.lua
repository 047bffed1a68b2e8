---@meta warrant.system

---The clock, the machine's load and the terminal. Nothing here is affected by `--seed`.
local system = {}

---The Unix time in seconds, to the microsecond.
---@return number
function system.now() end

---A random UUID.
---@return string
function system.uuid() end

---@class warrant.Load
---@field memory number The share of memory in use, in the machine or in the container, whichever is fuller.
---@field cpu number The processor use of the other processes that this one can see, as a share of `cpus`.
---@field memory_bytes integer The container's memory limit, or else the machine's memory.
---@field cpus integer The number of processors that this process's quota and affinity allow.

---Measures the machine's load for 0.2 seconds, while other tasks go on.
---@return warrant.Load
function system.load() end

---Reads the next line of standard input, or nil at its end. Unlike with `io.read`, Ctrl-C ends the wait. The prompt is
---shown only on a terminal. Do not mix this with `io.read`, since each of them reads ahead.
---@param prompt? string
---@return string?
function system.read_line(prompt) end

return system
