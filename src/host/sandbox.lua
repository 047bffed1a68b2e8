-- What the Lua of a stored run may use. Every function that is not listed here raises, so a new one is safe
-- until it is added.
local native = ...

---@alias warrant.Guard fun(original: function): function

---@type warrant.Guard
local function as_it_is(original)
  return original
end

---@param stand_in function
---@return warrant.Guard
local function replaced_by(stand_in)
  return function()
    return stand_in
  end
end

---@param ... any What it gives in place of acting.
---@return warrant.Guard
local function gives(...)
  local results = table.pack(...)
  return replaced_by(function()
    return table.unpack(results, 1, results.n)
  end)
end

---@type warrant.Guard
local function reads(original)
  return function(path, ...)
    return original(native.readable(path), ...)
  end
end

---@param otherwise? fun(...): any What it gives if the write is thrown away.
---@return warrant.Guard
local function writes(otherwise)
  return function(original)
    return function(path, ...)
      local place = native.writable(path)
      if place then
        return original(place, ...)
      end
      return otherwise and otherwise(...)
    end
  end
end

---@param rows any[]|function
---@return integer
local function count(rows)
  local total = type(rows) == "table" and #rows or 0
  for _ in type(rows) == "function" and rows or function() end do
    total = total + 1
  end
  return total
end

---@param name string
---@return function
local function refusal(name)
  return function()
    native.refuse(name)
  end
end

---Scripts open models and stores at their top, so that must pass. Nothing can be done with what they get.
---@param kind string
---@param fields table
---@return table
local function inert(kind, fields)
  return setmetatable(fields, {
    __index = function(_, method)
      return method ~= "price" and refusal(kind .. ":" .. tostring(method)) or nil
    end,
  })
end

---@param spec string
---@return table
local function inert_model(spec)
  local provider, name = native.parse_spec(spec)
  return inert("model", { spec = spec, provider = provider, name = name, capabilities = {} })
end

---@return table
local function inert_server()
  return inert("server", {
    tools = function()
      return {}
    end,
  })
end

---@param folder string
---@return table
local function inert_store(folder)
  return inert("store", { folder = folder })
end

---The host gives an encoder only the replies that the cache has.
---@type warrant.Guard
local function local_encoder(original)
  return function(name, ...)
    return tostring(name):find(":", 1, true) and inert_model(name) or original(name, ...)
  end
end

---@param index warrant.TextIndex
---@return table
local function unsaved(index)
  return setmetatable({
    search = function(_, ...)
      return index:search(...)
    end,
    save = function() end,
  }, {
    __len = function()
      return #index
    end,
  })
end

local open, log = io.open, package.loaded["warrant.run"].log
local nowhere = assert(open("/dev/null", "w"))

local PURE = true
local ALLOWED = {
  _G = {
    "assert collectgarbage dofile error getmetatable ipairs next pairs pcall rawequal rawget rawlen rawset require",
    "select setmetatable tonumber tostring type xpcall",
    -- Lua does not check compiled code, which could reach outside its state.
    load = function(load)
      return function(chunk, name, _, ...)
        return load(chunk, name, "t", ...)
      end
    end,
    loadfile = function(loadfile)
      return function(path)
        return loadfile(path)
      end
    end,
    warn = gives(),
    print = function()
      return function(...)
        local parts = table.pack(...)
        for index = 1, parts.n do
          parts[index] = tostring(parts[index])
        end
        log(table.concat(parts, "\t"))
      end
    end,
  },
  coroutine = PURE,
  debug = { "traceback" },
  io = {
    "type",
    close = function()
      return function(file)
        return file == nil or file:close()
      end
    end,
    flush = gives(true),
    lines = reads,
    open = function()
      return function(path, mode)
        if mode and mode:find("[wa+]") then
          return open(native.writable(path) or "/dev/null", mode)
        end
        return open(native.readable(path), mode)
      end
    end,
    output = gives(nowhere),
    write = gives(nowhere),
  },
  math = PURE,
  os = {
    "clock date difftime exit time",
    getenv = replaced_by(native.variable),
    remove = gives(true),
    rename = gives(true),
  },
  package = {},
  string = PURE,
  table = PURE,
  utf8 = PURE,
  ["warrant.archive"] = { list = reads, rows = reads },
  ["warrant.cluster"] = PURE,
  ["warrant.fs"] = {
    "exists is_dir is_same join modules name parent safe_name stem",
    append = writes(),
    digest = reads,
    list = reads,
    mkdir = gives(),
    move = gives(),
    read = reads,
    remove = gives(),
    size = reads,
    walk = reads,
    write = writes(),
  },
  ["warrant.json"] = PURE,
  ["warrant.jsonl"] = { append = writes(), lines = reads, read = reads, rows = reads, write = writes(count) },
  ["warrant.llm"] = { file = gives({}), open = replaced_by(inert_model) },
  ["warrant.mcp"] = { connect = replaced_by(inert_server) },
  ["warrant.metrics"] = PURE,
  ["warrant.models"] = { embedder = local_encoder, nli = local_encoder },
  ["warrant.pdf"] = { pages = reads },
  ["warrant.records"] = { "field_name id scalar", format = reads, rows = reads, write = writes(count) },
  ["warrant.run"] = {
    "calls dir find id latest list log may_overwrite misuse provenance record report seed stop warn",
    -- The host has checked the one output that is not the run's own.
    check_output = gives(),
    lock = gives(setmetatable({}, { __close = function() end })),
    on_stop = gives(function() end),
  },
  ["warrant.sealed"] = { open = replaced_by(inert_store) },
  ["warrant.search"] = {
    "merge trigrams vectors",
    bm25 = function(bm25)
      return function(...)
        return unsaved(bm25(...))
      end
    end,
    load = function(load)
      return function(path)
        return unsaved(load(native.readable(path)))
      end
    end,
  },
  ["warrant.system"] = { "load now uuid" },
  ["warrant.task"] = { "attempt map try_map", sleep = gives() },
  ["warrant.text"] = PURE,
  ["warrant.topology"] = PURE,
  ["warrant.validate"] = PURE,
}

for module_name, module in pairs(package.loaded) do
  local guards = ALLOWED[module_name] or {}
  if guards ~= PURE then
    for name in table.concat(guards, " "):gmatch("%S+") do
      guards[name] = as_it_is
    end
    for name, original in pairs(module) do
      if type(original) == "function" then
        local full_name = module == _G and name or module_name .. "." .. name
        module[name] = guards[name] and guards[name](original) or refusal(full_name)
      end
    end
  end
end
for _, stream in ipairs({ "stdin", "stdout", "stderr" }) do
  io[stream] = nowhere
end
