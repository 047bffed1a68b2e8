std = "lua54"
max_line_length = 120

-- Annotation stubs have parameters and no bodies.
files["lib/warrant"] = { unused_args = false }

-- Replacing parts of the standard library is this file's job.
files["src/host/standard_library.lua"] = { globals = { "pcall", "xpcall", "print", "dofile", "loadfile", "coroutine", "debug", "io", "os" } }
