# For spark-submit. Spark's own settings are in deploy/spark/; add --warehouse URI or --schema NAME.
sentiment:
  # Each commit waits for the slowest task and for the object store, so make fewer of them.
  commit_seconds: 120
