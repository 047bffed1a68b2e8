std = "lua54"
max_line_length = 120

-- Annotation stubs have parameters with no bodies, and classes that nothing reads.
files["lib/warrant"] = { unused_args = false, ignore = { "241/%u.*" } }

-- Replacing parts of the standard library is these files' job.
files["src/host/standard_library.lua"] = { globals = { "pcall", "xpcall", "print", "dofile", "loadfile", "coroutine", "debug", "io", "os" } }
files["src/host/sandbox.lua"] = { globals = { "io" } }
