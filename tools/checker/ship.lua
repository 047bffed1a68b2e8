-- Prints a checker's settings as the module `claims.judge.shipped`.

local checker = require("claims.judge.checker")
local inspect = require("warrant.inspect")

print("-- The settings of the shipped checker, as tools/checker/make wrote them.\n")
print("---@type claims.CheckerSettings\nreturn " .. inspect(checker.settings(...)))
