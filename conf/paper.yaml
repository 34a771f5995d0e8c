# The papers' own settings. docs/method.md says how upturn's defaults differ, and why.
train_sentiment:
  base_model: google-bert/bert-base-cased
  lora_rank: 0
  epochs: 10
  balance_classes: false
  validation_share: 0.05
  test_share: 0.05
  # The paper does not give these two.
  batch_size: 16
  learning_rate: 2.0e-5
sentiment:
  vote: strict
transitions:
  rule: rise
