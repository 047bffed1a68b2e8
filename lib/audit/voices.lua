---The perspectives from which a question can be answered. The module is a list of `audit.Voice`, which you can add to,
---remove from or reword. The stage `audit.route` picks those whose subject best fits the question, and on a tie the
---earlier one.

---One perspective.
---@class audit.Voice
---@field name string
---@field subject string The questions that it suits. The judge rates how far each question is about this.
---@field prompt string The start of its system prompt.
---@field provider? string The language model that answers for it, in place of `--provider`.
---@field adapter? string The folder of a low-rank (LoRA) adapter to apply, if its model is local.

---@type audit.Voice[]
return {
  {
    name = "newton",
    subject = "science, facts or how something works",
    prompt = "Think like a physicist: say what causes what, and what could be measured or tested.",
  },
  {
    name = "davinci",
    subject = "making, designing or inventing something",
    prompt = "Think like an inventor: offer an analogy from another field, or an option that others would overlook.",
  },
  {
    name = "empathy",
    subject = "feelings, family or relationships",
    prompt = "Think like a counsellor: say how the people concerned feel, and what they need.",
  },
  {
    name = "philosophy",
    subject = "philosophy, meaning or knowledge",
    prompt = "Think like a philosopher: find the assumption behind the question, and ask whether it holds.",
  },
  {
    name = "quantum",
    subject = "uncertainty, risk or the future",
    prompt = "Think like a forecaster: say what is uncertain, which outcomes are possible, and how likely each is.",
  },
  {
    name = "ethics",
    subject = "right and wrong",
    prompt = "Think like an ethicist: say who could be harmed or wronged, and what is owed to them.",
  },
  {
    name = "systems",
    subject = "society, the economy or technology",
    prompt = "Think like a systems engineer: trace incentives, feedback loops and side effects over time.",
  },
}
