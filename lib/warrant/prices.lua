---The prices of hosted models, in US dollars per million tokens, as listed in December 2026. The keys are model specs.
---Check the prices against your bill. `prices` in `warrant.lua` adds to this table and overrides it. The cost of a
---model that is in neither is nil.

---@class warrant.Price
---@field input number
---@field output number
---@field cache_read? number Defaults to the input price.
---@field cache_write? number Defaults to the input price.

---@type table<string, warrant.Price>
return {
  ["anthropic:claude-fable-5"] = { input = 10, output = 50, cache_read = 1, cache_write = 12.5 },
  ["anthropic:claude-fable-5-1"] = { input = 10, output = 50, cache_read = 0.25, cache_write = 12.5 },
  ["anthropic:claude-haiku-4-5"] = { input = 1, output = 5, cache_read = 0.1, cache_write = 1.25 },
  ["anthropic:claude-opus-4-7"] = { input = 5, output = 25, cache_read = 0.5, cache_write = 6.25 },
  ["anthropic:claude-opus-4-8"] = { input = 5, output = 25, cache_read = 0.5, cache_write = 6.25 },
  ["anthropic:claude-opus-5"] = { input = 5, output = 25, cache_read = 0.5, cache_write = 6.25 },
  ["anthropic:claude-opus-5-5"] = { input = 4, output = 20, cache_read = 0.2, cache_write = 5 },
  ["anthropic:claude-sonnet-5"] = { input = 2, output = 10, cache_read = 0.2, cache_write = 2.5 },
  ["openai:gpt-4o"] = { input = 2.5, output = 10, cache_read = 1.25 },
  ["openai:gpt-5"] = { input = 1.25, output = 10, cache_read = 0.125 },
  ["openai:gpt-5.4"] = { input = 2.5, output = 15, cache_read = 0.25 },
  ["openai:gpt-5.4-mini"] = { input = 0.75, output = 4.5, cache_read = 0.075 },
}
