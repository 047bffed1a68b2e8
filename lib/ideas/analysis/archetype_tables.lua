-- The tables of `ideas archetypes`: which families of verbs each author favours, and clusters of similar archetypes.

local cluster = require("warrant.cluster")
local families = require("ideas.families")
local groups = require("ideas.analysis.groups")
local keys = require("ideas.study.keys")
local text = require("warrant.text")

local archetype_tables = {}

local STOPWORDS = text.words([[
a an the and or but nor of to in on at by for from with without into onto over under across via through as than then
that which whose while when where so such it its their them they this these those each both is are be been can only
]])
local TERMS_SHOWN = 5

archetype_tables.sheet_names = { "enrichment", "clusters", "archetypes" }

---@class ideas.Archetype
---@field paper_id string
---@field source string
---@field archetype string
---@field family string
---@field verb string

---@param all ideas.Group[]
---@return ideas.Sheet
function archetype_tables.enrichment(all)
  local names, rows = {}, {}
  for position, family in ipairs(families.all) do
    names[position] = family.name
  end
  table.insert(names, families.other)
  for _, group in ipairs(all) do
    local compared = groups.compare_with_human(group, all, function(row)
      return row.family
    end, names)
    for _, entry in ipairs(compared.labels) do
      local row =
        { source = group.source, n = #group.rows, lost = #group.lost, family = entry.label, count = entry.count }
      row.share, row.enrichment = entry.share, entry.enrichment
      table.insert(rows, row)
    end
  end
  return {
    name = "enrichment",
    title = "The share of each source's ideas in each family of verbs, with 95% intervals.\n"
      .. "Enrichment is the log-odds of that share minus the human log-odds, so above 0 means more often than people.",
    columns = { "source", "n", "lost", "family", "count", "share", "enrichment" },
    rows = rows,
  }
end

---@param archetypes ideas.Archetype[]
---@param k integer
---@return ideas.Sheet clusters, ideas.Sheet members
function archetype_tables.clusters(archetypes, k)
  local sentences, rows, members = {}, {}, {}
  for position, row in ipairs(archetypes) do
    sentences[position] = row.archetype
  end
  local matrix = cluster.tfidf(sentences, { stopwords = STOPWORDS, min_texts = #sentences >= 10 * k and 2 or 1 })
  for number, positions in ipairs(cluster.kmeans(matrix, k).clusters) do
    local terms, human = {}, 0
    for position, entry in ipairs(matrix:terms(positions, TERMS_SHOWN)) do
      terms[position] = entry.term
    end
    for _, member in ipairs(positions) do
      human = human + (archetypes[member].source == keys.human and 1 or 0)
      table.insert(members, setmetatable({ cluster = number }, { __index = archetypes[member] }))
    end
    rows[number] = {
      cluster = number,
      size = #positions,
      human = human,
      model = #positions - human,
      terms = table.concat(terms, ", "),
    }
  end
  return {
    name = "clusters",
    title = "Clusters of similar archetypes, with their most typical words.",
    columns = { "cluster", "size", "human", "model", "terms" },
    rows = rows,
  }, {
    name = "archetypes",
    columns = { "cluster", "key", "source", "family", "verb", "archetype" },
    rows = members,
  }
end

---@param archetypes ideas.Archetype[]
---@return string? note On the commonest verbs that no family has.
function archetype_tables.unknown_verbs(archetypes)
  local counts, verbs = {}, {}
  for _, row in ipairs(archetypes) do
    if row.family == families.other then
      verbs[#verbs + 1], counts[row.verb] = not counts[row.verb] and row.verb or nil, (counts[row.verb] or 0) + 1
    end
  end
  table.sort(verbs, function(a, b)
    return counts[a] > counts[b] or counts[a] == counts[b] and a < b
  end)
  local shown = table.concat(verbs, ", ", 1, math.min(#verbs, 8))
  return verbs[1]
    and ("The commonest verbs in no family are %s. Add them with `warrant edit ideas.families`."):format(shown)
end

return archetype_tables
