---@meta warrant.process

---Other programs. No shell is involved, so an argument stays one argument whatever it holds.
local process = {}

---@class warrant.Finished
---@field ok boolean
---@field code? integer Nil if a signal ended it.
---@field stdout string What is not UTF-8 is replaced.
---@field stderr string

---Runs a program to its end, while other tasks go on. Gives nil if there is no such program.
---After `timeout` seconds it is killed, and the call raises.
---@param command string[] The program, then its arguments.
---@param options? { timeout?: number }
---@return warrant.Finished?
function process.run(command, options) end

return process
