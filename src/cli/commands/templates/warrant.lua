-- This workspace's defaults. The command line wins over them.
---@type warrant.Config
return {
  seed = 0,
  -- max_cost = 5, -- dollars that one run may spend on language models

  -- For every command that has a flag of this name.
  flags = {
    -- nli = "cross-encoder/nli-deberta-v3-xsmall",
  },

  -- For one command: "GROUP NAME", or a file's name without ".lua".
  commands = {
    -- ["claims check"] = { retrieve = 5 },
    -- experiment = { threshold = 0.9 },
  },
}
