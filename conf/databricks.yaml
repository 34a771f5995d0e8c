# For the bundle in deploy/databricks, which adds the schema, the Volume's paths and the LLM's name and price.
sentiment:
  commit_seconds: 120
llm:
  max_cost_usd: 5
  # For a Databricks serving endpoint, use these two:
  # base_url: https://WORKSPACE/serving-endpoints
  # max_tokens_field: max_tokens
