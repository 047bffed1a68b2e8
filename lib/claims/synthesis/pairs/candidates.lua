-- Chooses the pairs that NLI is asked about. Their number is fixed for each SNO, however dense the population.

local search = require("warrant.search")

local candidates = {}

---Of the SNOs that cite one document, each is offered so many, the nearest.
candidates.most_sharing = 32

---A small population can afford this many pairs that share evidence, whatever its budget.
candidates.least_sharing_budget = 1000

---@class claims.CandidatePair
---@field a integer A place in the population. It is less than `b`.
---@field b integer
---@field id? string

---For each SNO, those that cite one of its documents, nearest first.
---@param members claims.Member[]
---@param vectors warrant.Vector[]
---@return integer[][]
local function sharing(members, vectors)
  local citing, indexes, lists = {}, {}, {}
  for place, member in ipairs(members) do
    for _, id in ipairs(member.cited) do
      citing[id] = citing[id] or { places = {}, vectors = {} }
      table.insert(citing[id].places, place)
      table.insert(citing[id].vectors, vectors[place])
    end
  end
  for place, member in ipairs(members) do
    local cosines, others = {}, {}
    for _, id in ipairs(member.cited) do
      indexes[id] = indexes[id] or search.vectors(citing[id].vectors)
      for _, hit in ipairs(indexes[id]:search(vectors[place], candidates.most_sharing + 1)) do
        local other = citing[id].places[hit.index]
        others[#others + 1], cosines[other] = other ~= place and not cosines[other] and other or nil, hit.score
      end
    end
    table.sort(others, function(a, b)
      return cosines[a] > cosines[b] or cosines[a] == cosines[b] and a < b
    end)
    lists[place] = others
  end
  return lists
end

---@param vectors warrant.Vector[]
---@param count integer
---@return integer[][]
local function nearest(vectors, count)
  local index, lists = search.vectors(vectors), {}
  for place, vector in ipairs(vectors) do
    lists[place] = {}
    for _, hit in ipairs(index:search(vector, count + 1)) do
      lists[place][#lists[place] + 1] = hit.index ~= place and hit.index or nil
    end
  end
  return lists
end

---SNOs take turns, so that none goes without: each its nearest that shares evidence, then its nearest of all, then the
---rest that share evidence, then further neighbours.
---@param members claims.Member[]
---@param vectors warrant.Vector[] Of their hypotheses.
---@param per_sno integer
---@param shared_only boolean
---@return claims.CandidatePair[] chosen, integer skipped Pairs that share evidence, and exceed the budget.
function candidates.choose(members, vectors, per_sno, shared_only)
  local chosen, is_seen, budget = {}, {}, per_sno * #members
  ---@param lists integer[][]
  ---@param first integer
  ---@param last integer
  ---@param room integer
  ---@return integer refused
  local function take(lists, first, last, room)
    local refused = 0
    for rank = first, last do
      for place, list in ipairs(lists) do
        local a, b = math.min(place, list[rank] or place), math.max(place, list[rank] or place)
        if a ~= b and not is_seen[a * #members + b] then
          is_seen[a * #members + b], refused = true, refused + (#chosen < room and 0 or 1)
          chosen[#chosen + 1] = #chosen < room and { a = a, b = b } or nil
        end
      end
    end
    return refused
  end
  -- Twice the budget, since two SNOs may name each other.
  local shared, near = sharing(members, vectors), shared_only and {} or nearest(vectors, 2 * per_sno)
  local sharing_budget = math.max(budget, candidates.least_sharing_budget)
  take(shared, 1, 1, sharing_budget)
  take(near, 1, 1, budget)
  local skipped = take(shared, 2, candidates.most_sharing, sharing_budget)
  take(near, 2, 2 * per_sno, budget)
  return chosen, skipped
end

return candidates
