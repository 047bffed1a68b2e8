---@meta warrant.process

---Runs other programs. No shell is involved, so an argument needs no quoting, whatever it contains.
local process = {}

---@class warrant.Finished
---@field ok boolean
---@field code? integer The exit code, or nil if a signal ended the program.
---@field stdout string Invalid UTF-8 is replaced.
---@field stderr string

---Runs a program and waits for it, while other tasks go on. Returns nil if there is no such program. After `timeout`
---seconds the program is killed, and the call raises an error.
---@param command string[] The program, then its arguments.
---@param options? { timeout?: number }
---@return warrant.Finished?
function process.run(command, options) end

return process
