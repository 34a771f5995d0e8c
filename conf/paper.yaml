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
commonsense:
  select: sample
  dialogues_per_source: 40
  min_turns: 5
  max_turns: 10
  context_turns: 3
export:
  # Add EmpatheticDialogues under the name that you ingested it by: --set export.sources=NAME
  emoji: drop
  whole_dialogues: true
  tidy: false
  max_offence: 1
  max_similarity: 1
  max_same_reply: 0
chatbot:
  loss: all
  batch_dialogues: 32
  learning_rate: 1.5e-4
  warmup_steps: 2000
  max_grad_norm: 1.0
replies:
  top_k: 10
evaluate:
  dialogues: 100
