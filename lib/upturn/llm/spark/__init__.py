"""What joins the plain LLM client to Spark and to the tables."""
