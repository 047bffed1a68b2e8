-- The two models that the commands share, and their flags: the judge, and one that embeds sentences.

local grounding = require("warrant.grounding")
local judge = require("claims.judge")
local models = require("warrant.models")
local run = require("warrant.run")

local encoders = {}

encoders.judges = "The judge: a checker's folder, an NLI or two-label model, or a language model's spec"
encoders.nli_flag = { help = encoders.judges .. " [default: the workspace's checker]" }

---@param purpose string What the command uses it for.
---@return warrant.Flag
function encoders.embedder_flag(purpose)
  return { default = grounding.embedder, help = "The embedding model " .. purpose }
end

---It is cheap, and in f32 the same sentences are chosen under every `--precision`.
---@param flags table
---@return warrant.Embedder
function encoders.embedder(flags)
  return models.embedder(flags.embedder, { precision = "f32" })
end

---@param flags table
---@param corpus? claims.Corpus
---@return { nli: warrant.Nli, embedder: warrant.Embedder, corpus: claims.Corpus }
function encoders.tools(flags, corpus)
  return { nli = grounding.judge(flags.nli), embedder = encoders.embedder(flags), corpus = corpus }
end

---Adds the flags that `encoders.grounding_options` reads.
---@param flags table<string, warrant.Flag>
---@return table<string, warrant.Flag>
function encoders.with_judge_flags(flags)
  flags.nli, flags.embedder =
    encoders.nli_flag, encoders.embedder_flag("that finds the sentences most similar to a claim")
  for name, label in pairs({ support = "supported", contradict = "contradicted" }) do
    local help = ("The lowest probability at which a claim is %s [default: the judge's own]"):format(label)
    flags[name .. "_threshold"] = { type = "number", min = 0, help = help }
  end
  return flags
end

---It fetches the judge now, so that a wrong name is reported before any other work.
---@param flags table
---@return warrant.GroundingOptions
function encoders.grounding_options(flags)
  if math.max(flags.support_threshold or 0, flags.contradict_threshold or 0) > 1 then
    run.warn("thresholds are probabilities, so one above 1 is never reached")
  end
  local own = grounding.judge(flags.nli)
  own:max_tokens()
  judge.warn_of_thresholds(flags, { "support_threshold", "contradict_threshold" })
  local usual = judge.thresholds(own)
  local thresholds = {
    support = flags.support_threshold or usual.support,
    contradict = flags.contradict_threshold or usual.contradict,
    in_text = flags.support_threshold or usual.in_text,
    two_label = flags.support_threshold or usual.two_label,
  }
  return { judge = own, embedder = encoders.embedder(flags), thresholds = thresholds }
end

return encoders
