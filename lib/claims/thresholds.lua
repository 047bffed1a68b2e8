---The antagonist's thresholds, as `warrant claims calibrate` wrote them.
---An issue counts if its score is above its rule's.

---@type claims.Thresholds
return {
  nli = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
  claims_sha256 = "51d5a0cd07fc732a5a5c265f10958795695a22a1bf76885191bb4b21b9f14cfa",
  rules = {
    contradicted_claim = 0.7668562800859927,
    counter_evidence = 0.9, -- not fitted
    disputed_refutation = 0.03500876847059731,
    disputed_support = 0.9995967447757721,
    not_in_document = 0.25, -- not fitted
    off_topic = 0.5693522453449639,
    weak_entailment = 0.99, -- not fitted
  },
}
