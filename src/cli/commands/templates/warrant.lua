-- Defaults for the commands that you run in this folder. The command line overrides them.
-- For all the settings: warrant doc config
---@type warrant.Config
return {
  seed = 0,
  -- max_cost = 5, -- the most US dollars that one run may spend on language models

  -- Each of these applies to every command that has a flag of that name.
  flags = {
    -- nli = "cross-encoder/nli-deberta-v3-xsmall",
  },

  -- Flags for one command. The key is "GROUP NAME", or a script's file name without ".lua".
  commands = {
    -- ["claims check"] = { retrieve = 5 },
    -- experiment = { threshold = 0.9 },
  },
}
