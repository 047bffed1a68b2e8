---Groups archetypes by their verb, for `ideas archetypes`. An archetype is one sentence that names an idea's general
---move, such as "Replace a guess with a measurement." An edit here needs no model call: run the command again.

local text = require("warrant.text")

local families = {}

---Each family has a `name` and its `verbs`, with spaces between them. Write -ize, which also matches -ise.
---@type { name: string, verbs: string }[]
families.all = {
  { name = "integrate", verbs = "integrate combine couple fuse merge compose bridge connect link join pair hybridize" },
  { name = "unify", verbs = "unify unite reconcile consolidate synthesize harmonize subsume" },
  { name = "replace", verbs = "replace substitute swap supplant" },
  { name = "decouple", verbs = "decouple decompose disentangle separate split isolate partition factor factorize" },
  { name = "formalize", verbs = "formalize derive prove bound define model establish axiomatize operationalize" },
  {
    name = "reframe",
    verbs = "recast reframe reformulate reinterpret redefine convert transform cast treat turn invert",
  },
  { name = "generalize", verbs = "generalize extend relax lift broaden expand" },
  { name = "augment", verbs = "augment add wrap endow equip inject insert embed attach enrich" },
  { name = "transfer", verbs = "transfer repurpose import transplant adapt reuse apply port exploit borrow" },
  { name = "measure", verbs = "measure benchmark characterize chart map quantify compare evaluate test study survey" },
  { name = "explain", verbs = "explain diagnose identify expose attribute trace" },
  { name = "harden", verbs = "robustify harden stabilize constrain correct regularize guard calibrate gate" },
  { name = "build", verbs = "build construct introduce develop design create implement assemble automate package" },
  { name = "optimize", verbs = "optimize accelerate amortize allocate reduce compress approximate search tune scale" },
}

---The family of any verb that is not listed.
families.other = "other"

---Any other word that ends in -ly is taken for an adverb.
local VERBS_IN_LY = { apply = true, reapply = true, supply = true, multiply = true, rely = true, counts = true }

local by_verb = {}
for _, family in ipairs(families.all) do
  for verb in family.verbs:gmatch("%S+") do
    by_verb[verb] = family.name
  end
end

---Finds an archetype's verb and its family. The verb is the first word that is not an adverb, so that of
---"Systematically compare…" is "compare".
---@param archetype string
---@return string family
---@return string verb
function families.of(archetype)
  for _, word in ipairs(text.words(text.fold((archetype:gsub("(%a)%-(%a)", "%1%2"))))) do
    if VERBS_IN_LY[word] or not word:find("..ly$") then
      local spelt = word:gsub("ise(s?)$", "ize%1")
      for _, verb in ipairs({ word, spelt, spelt:gsub("s$", ""), spelt:gsub("es$", ""), (spelt:gsub("ies$", "y")) }) do
        if by_verb[verb] then
          return by_verb[verb], verb
        end
      end
      return families.other, word
    end
  end
  return families.other, ""
end

return families
