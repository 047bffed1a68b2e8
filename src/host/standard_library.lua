-- Replaces the parts of Lua's library that could swallow a stop, catch the host's yield, write into
-- the JSON summary, show a key, or reach a file without the run's file object.
local native = ...

local lua_pcall, lua_xpcall = pcall, xpcall
local create, resume, yield, close = coroutine.create, coroutine.resume, coroutine.yield, coroutine.close
local open, lines = io.open, io.lines

---@param ok boolean
---@return boolean ok, any ...
local function after_protected_call(ok, ...)
  if ok then
    return ok, ...
  end
  local problem = native.caught((...))
  native.check_not_stopped()
  return false, problem
end

---@param body function
---@return boolean ok, any ...
function pcall(body, ...)
  return after_protected_call(lua_pcall(body, ...))
end

---@param body function
---@param handler function
---@return boolean ok, any ...
function xpcall(body, handler, ...)
  return after_protected_call(lua_xpcall(body, function(problem)
    problem = native.caught(problem)
    -- Lua runs a handler with hooks off, so one that loops could never be stopped.
    if not lua_pcall(native.check_not_stopped) then
      return problem
    end
    return handler(problem)
  end, ...))
end

---Passes the host's yield up to the scheduler, so that a script's own coroutines can call models.
---@param thread thread
---@param ok boolean
---@return boolean ok, any ...
local function relay(thread, ok, ...)
  if ok and ... == native.pending then
    return relay(thread, resume(thread, yield(native.pending)))
  end
  return ok, ...
end

---@param thread thread
---@return boolean ok, any ...
function coroutine.resume(thread, ...)
  return after_protected_call(relay(thread, resume(thread, ...)))
end

---@param thread thread
---@return boolean ok, any problem
function coroutine.close(thread)
  return after_protected_call(close(thread))
end

---@param thread thread
---@param ok boolean
---@return any ...
local function unwrap(thread, ok, ...)
  if not ok then
    lua_pcall(close, thread)
    error((...), 0)
  end
  return ...
end

---@param body function
---@return function
function coroutine.wrap(body)
  local thread = create(body)
  return function(...)
    return unwrap(thread, relay(thread, resume(thread, ...)))
  end
end

---@param ... any
function print(...)
  local parts = table.pack(...)
  for index = 1, parts.n do
    parts[index] = tostring(parts[index])
  end
  native.print(table.concat(parts, "\t") .. "\n")
end

if native.reserve_stdout then
  io.stdout = io.stderr
  io.output(io.stderr)
end

local stdout, stderr, file_methods = io.stdout, io.stderr, getmetatable(io.stdout).__index
local write = file_methods.write

---Standard output goes the way of print: in order with it, and stopped by a closed pipe or a full disk.
---@param file file*
---@return file*? file, string? problem, integer? code
function file_methods.write(file, ...)
  local parts = table.pack(...)
  for index = 1, parts.n do
    local kind = type(parts[index])
    if kind ~= "string" and kind ~= "number" then
      error(("bad argument #%d to 'write' (string expected, got %s)"):format(index, kind), 2)
    elseif math.type(parts[index]) == "float" then
      parts[index] = ("%.14g"):format(parts[index])
    end
  end
  if io.type(file) ~= "file" then
    error(io.type(file) and "attempt to use a closed file" or "write is a method: call it with a colon", 2)
  elseif file == stderr and file ~= stdout then
    return write(file, native.hidden(table.concat(parts)))
  elseif file ~= stdout then
    return write(file, ...)
  end
  native.print(table.concat(parts))
  return file
end

---@return file*? file, string? problem, integer? code
function io.write(...)
  return io.output():write(...)
end

---@param code? boolean|integer
function os.exit(code)
  native.exit(code == false and 1 or math.tointeger(code) or 0)
end

local execute, popen = os.execute, io.popen

---@param command string
---@param mode? string
---@return file*? file, string? problem, integer? code
function io.popen(command, mode)
  return popen(native.shell_command(command), mode)
end

---@param command? string
---@return boolean? ok, string? how, integer? code
function os.execute(command)
  command = command and native.shell_command(command)
  local ok, how, code = execute(command and native.reserve_stdout and "exec 1>&2; " .. command or command)
  -- While a child runs, Ctrl-C reaches only the child.
  if how == "signal" and code == 2 or how == "exit" and code == 130 then
    native.interrupt()
  end
  return ok, how, code
end

---Passes on what a file function returned, with the script's own path in its message.
---@param result any
---@return any result, any ...
local function with_script_paths(result, ...)
  if result then
    return result, ...
  end
  return nil, native.with_script_paths((...)), select(2, ...)
end

---@param path string
---@param mode? string
---@return file*? file, string? problem, integer? code
function io.open(path, mode)
  local is_read_only = not (mode and mode:find("[wa+]"))
  local file, problem, code = open(is_read_only and native.for_reading(path) or native.for_writing(path), mode)
  if not file then
    return with_script_paths(nil, problem, code)
  end
  if not mode or mode:find("r", 1, true) then
    native.note_input(path)
  end
  if not is_read_only then
    native.note_write(path)
  end
  return file
end

---@param path? string
---@return function next_line, any ...
function io.lines(path, ...)
  local iterator = table.pack(lua_pcall(lines, path and native.for_reading(path), ...))
  if not iterator[1] then
    error(native.with_script_paths(iterator[2]), 2)
  end
  if path then
    native.note_input(path)
  end
  return table.unpack(iterator, 2, iterator.n)
end

---@param original function `io.input` or `io.output`.
---@param locate fun(path: string): string
---@return fun(file?: string|file*): file*
local function with_located_path(original, locate)
  return function(file)
    local ok, opened = lua_pcall(original, type(file) == "string" and locate(file) or file)
    return ok and opened or error(native.with_script_paths(opened), 2)
  end
end

io.input = with_located_path(io.input, native.for_reading)
io.output = with_located_path(io.output, native.for_writing)

local remove, rename = os.remove, os.rename

---@param path string
---@return boolean? ok, string? problem, integer? code
function os.remove(path)
  return with_script_paths(remove(native.for_writing(path)))
end

---@param from string
---@param to string
---@return boolean? ok, string? problem, integer? code
function os.rename(from, to)
  return with_script_paths(rename(native.for_writing(from), native.for_writing(to)))
end

---@param path string
---@return any ...
function dofile(path)
  return native.compile(path)()
end

local lua_loadfile = loadfile

---@param path string
---@return function? chunk, string? problem
function loadfile(path, ...)
  local ok, chunk = pcall(native.compile, path)
  if not ok then
    return nil, chunk
  elseif select("#", ...) > 1 then
    return lua_loadfile(native.for_reading(path), ...)
  end
  return chunk
end

-- The rest of the debug library could remove the hook that lets Ctrl-C stop a loop.
debug = {}
package.loaded.debug = debug

---@param message? any
---@param level? integer
---@return any
function debug.traceback(message, level)
  if message ~= nil and type(message) ~= "string" then
    return message
  end
  local frames = table.concat(native.traceback(level or 1), "\n  ")
  return (message and message .. "\n" or "") .. "stack traceback:\n  " .. frames
end
