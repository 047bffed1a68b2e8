-- Measures by embeddings how similar each idea is to its paper's sources and to the human idea.

local keys = require("ideas.study.keys")
local metrics = require("warrant.metrics")
local models = require("warrant.models")
local run = require("warrant.run")
local search = require("warrant.search")
local source_cache = require("ideas.corpus.source_cache")
local task = require("warrant.task")

local representation = {}

representation.terms = { "h", "mean_similarity", "b", "excess_gt_similarity", "contamination_penalty" }

---The temperature of the softmax behind the term `h`. The lower it is, the more the nearest source counts.
representation.temperature = 0.1

representation.flag = {
  help = "Also measure how similar each idea is to its cited works and to the human idea, with this embedding model: "
    .. "qwen3, a hub name or folder, or hashing (no model, for trying it out)",
}

local QWEN3 = "Qwen/Qwen3-Embedding-0.6B"
local PAPERS_AT_ONCE = 4

---@param name string
---@return fun(content: string): warrant.Vector
local function embedding(name)
  if name == "hashing" then
    return search.trigrams
  end
  local embedder = models.embedder(name == "qwen3" and QWEN3 or name)
  return function(content)
    return embedder:embed(content)
  end
end

---@param idea ideas.Idea
---@return string
local function text_of(idea)
  return idea.motivation .. "\n" .. idea.method
end

---Gives each idea's terms. One whose paper is not in the corpus has none, and a human one has no excess.
---@param ideas ideas.AuthoredIdea[]
---@param paper_summaries table<string, ideas.PaperSummary>
---@param name string
---@return table<ideas.AuthoredIdea, warrant.Representation>
function representation.of(ideas, paper_summaries, name)
  local embed, by_paper, ids, terms, without_paper = embedding(name), {}, {}, {}, 0
  for _, authored in ipairs(ideas) do
    if paper_summaries[authored.paper_id] and authored.idea then
      ids[#ids + 1] = not by_paper[authored.paper_id] and authored.paper_id or nil
      by_paper[authored.paper_id] = by_paper[authored.paper_id] or {}
      table.insert(by_paper[authored.paper_id], authored)
    else
      without_paper = without_paper + 1
    end
  end
  task.map(ids, function(id)
    local texts, human = {}, paper_summaries[id].idea
    for position, source in ipairs(source_cache.get(paper_summaries[id].entry)) do
      texts[position] = source.title .. ". " .. source.abstract
    end
    for _, authored in ipairs(by_paper[id]) do
      human = human or authored.source == keys.human and authored.idea or nil
    end
    local sources, truth = task.map(texts, embed), human and embed(text_of(human))
    task.map(by_paper[id], function(authored)
      local own_truth = authored.source ~= keys.human and truth or nil
      local options = { temperature = representation.temperature }
      terms[authored] = metrics.representation(embed(text_of(authored.idea)), sources, own_truth, options)
    end)
  end, { concurrency = PAPERS_AT_ONCE })
  if without_paper > 0 then
    run.warn(
      ("%d of %d ideas have no similarity scores, since the corpus lacks their papers"):format(without_paper, #ideas)
    )
  end
  return terms
end

return representation
