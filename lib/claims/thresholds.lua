---The antagonist's thresholds, as `warrant claims calibrate` wrote them.
---An issue counts if its score is above its rule's.

---@type claims.Thresholds
return {
  nli = "data/claims/checker-1",
  claims_sha256 = "1b05c83f74f5dd06391f28a83ec8f22c0096dcf9f7c9b03d955ebaba15f6bc3e",
  rules = {
    contradicted_claim = 0.2869039275544281,
    counter_evidence = 0.9, -- not fitted
    disputed_refutation = 0.7130960724455719,
    disputed_support = 0.9739200663502041,
    not_in_document = 0.25, -- not fitted
    off_topic = 0.4831238460499424,
    weak_entailment = 0.99, -- not fitted
  },
}
