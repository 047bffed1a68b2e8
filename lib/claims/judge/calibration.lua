-- Turns a model's raw scores into probabilities that mean what they say, by two logistic regressions: whether a claim
-- is supported, and if it is not, whether it is contradicted.

local calibration = {}

---What a calibration reads of one pair.
---@class claims.Signals
---@field scores warrant.Scores
---@field missing_words integer How many of the claim's words the passage lacks.
---@field missing_numbers integer
---@field missing_names integer
---@field earlier? warrant.Scores Those of the smaller model that was unsure.

---@class claims.CalibrationWeights
---@field support table<string, number> The weight of each term.
---@field contradiction table<string, number>

---It leaves a model's scores as they are.
---@type claims.CalibrationWeights
calibration.none = {
  support = {
    bias = 0,
    log_odds = 1,
    odds_for = 0,
    earlier_log_odds = 0,
    missing_words = 0,
    missing_number = 0,
    missing_name = 0,
  },
  contradiction = { bias = 0, log_odds = 1 },
}

local LEAST = 1e-6
---How strongly a fit is held to the weights that it starts from, in rows.
local PRIOR_ROWS = 2
local MOST_ROUNDS, SETTLED = 1000, 1e-4

---@param scores warrant.Scores
---@return number
local function log_odds_of(scores)
  local against = scores.contradiction and scores.contradiction + scores.neutral or (1 - scores.entailment)
  return math.log((scores.entailment + LEAST) / (against + LEAST))
end

---@param signals claims.Signals
---@return table<string, number> support, table<string, number>? contradiction
local function terms_of(signals)
  local scores = signals.scores
  local support = {
    bias = 1,
    log_odds = log_odds_of(scores),
    -- A model may be more reliable when it says yes than when it says no.
    odds_for = math.max(log_odds_of(scores), 0),
    earlier_log_odds = signals.earlier and log_odds_of(signals.earlier) or 0,
    missing_name = math.min(signals.missing_names, 1),
    missing_words = math.log(1 + signals.missing_words),
    missing_number = math.min(signals.missing_numbers, 1),
  }
  return support,
    scores.contradiction
      and { bias = 1, log_odds = math.log((scores.contradiction + LEAST) / (scores.neutral + LEAST)) }
end

---In one order, so that sums are the same in every process.
local NAMES = { "bias", "log_odds", "odds_for", "earlier_log_odds", "missing_words", "missing_number", "missing_name" }

---@param weights table<string, number>
---@param terms table<string, number>
---@return number
local function weighted_sum(weights, terms)
  local sum = 0
  for _, name in ipairs(NAMES) do
    sum = sum + (weights[name] or 0) * (terms[name] or 0)
  end
  return sum
end

---@param sum number
---@return number
local function logistic(sum)
  return 1 / (1 + math.exp(-sum))
end

---@param weights claims.CalibrationWeights
---@param signals claims.Signals
---@return warrant.Scores
function calibration.apply(weights, signals)
  local of_support, of_contradiction = terms_of(signals)
  local entailment = logistic(weighted_sum(weights.support, of_support))
  local share = of_contradiction and logistic(weighted_sum(weights.contradiction, of_contradiction))
  return {
    entailment = entailment,
    contradiction = share and (1 - entailment) * share,
    neutral = share and (1 - entailment) * (1 - share),
    truncated = signals.scores.truncated,
  }
end

---One weight at a time, by steps that cannot overshoot, since a logistic curve's slope is at most 1/4.
---@param rows { terms: table<string, number>, is_true: boolean, weight: number }[]
---@param start table<string, number>
---@return table<string, number>
local function regression(rows, start)
  local weights, sums = {}, {}
  for name, value in pairs(start) do
    weights[name] = value
  end
  for position, row in ipairs(rows) do
    sums[position] = weighted_sum(weights, row.terms)
  end
  local last_moved = 0
  for round = 0, MOST_ROUNDS * #NAMES - 1 do
    local name = NAMES[round % #NAMES + 1]
    if round > last_moved + #NAMES then
      break
    end
    if weights[name] then
      local slope, curve = PRIOR_ROWS * (weights[name] - start[name]), PRIOR_ROWS
      for position, row in ipairs(rows) do
        local term = row.terms[name]
        slope = slope + row.weight * term * (logistic(sums[position]) - (row.is_true and 1 or 0))
        curve = curve + row.weight * term * term / 4
      end
      weights[name] = weights[name] - slope / curve
      last_moved = math.abs(slope / curve) > SETTLED and round or last_moved
      for position, row in ipairs(rows) do
        sums[position] = sums[position] - slope / curve * row.terms[name]
      end
    end
  end
  return weights
end

---Only the labels `contradicted` and `not_enough_info` tell of contradiction, and only if there are some of each.
---@param rows { signals: claims.Signals, label: claims.Label, weight: number }[]
---@param start claims.CalibrationWeights
---@return claims.CalibrationWeights
function calibration.fit(rows, start)
  local of_support, of_contradiction, has = {}, {}, {}
  for position, row in ipairs(rows) do
    local support, contradiction = terms_of(row.signals)
    of_support[position], has[row.label] =
      { terms = support, is_true = row.label == "supported", weight = row.weight }, true
    if contradiction and (row.label == "contradicted" or row.label == "not_enough_info") then
      table.insert(
        of_contradiction,
        { terms = contradiction, is_true = row.label == "contradicted", weight = row.weight }
      )
    end
  end
  return {
    support = regression(of_support, start.support),
    contradiction = regression(
      has.contradicted and has.not_enough_info and of_contradiction or {},
      start.contradiction
    ),
  }
end

return calibration
