return {
  nli = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
  rules = {
    contradicted_claim = 0.8,
    counter_evidence = 0.9,
    disputed_refutation = 0.5,
    disputed_support = 0.9,
    not_in_document = 0.5,
    weak_entailment = 0.99,
  },
}
