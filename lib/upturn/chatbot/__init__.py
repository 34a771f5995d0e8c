"""Fine-tuning, replying and evaluation. Nothing here needs Spark or Java."""
