-- The settings of the shipped checker, as tools/checker/make wrote them.

---@type claims.CheckerSettings
return {
  format = 1,
  models = {
    {
      adapter = "adapter-1",
      calibration = {
        contradiction = { bias = -0.056848033490959, log_odds = 0.88958783433674 },
        support = {
          bias = 0.34536025271402,
          earlier_log_odds = 0.0,
          log_odds = 0.49303955125787,
          missing_name = -0.50294051067864,
          missing_number = -0.6102890471765,
          missing_words = -0.096260123130101,
          odds_for = 0.43901144967562,
        },
      },
      name = "cross-encoder/nli-deberta-v3-xsmall",
      sure = 0.89541768886492,
    },
    {
      adapter = "adapter-2",
      calibration = {
        contradiction = { bias = -0.026775650239122, log_odds = 0.79766880265408 },
        support = {
          bias = 0.080832556784156,
          earlier_log_odds = 0.31752527211089,
          log_odds = 0.30472825789848,
          missing_name = -0.53117778953483,
          missing_number = -0.64578418331404,
          missing_words = 0.058883696597126,
          odds_for = 0.48828358541033,
        },
      },
      name = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
    },
  },
  thresholds = { contradict = 0.5, in_text = 0.33, support = 0.5 },
}
