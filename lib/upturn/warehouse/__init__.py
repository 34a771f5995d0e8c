"""Spark start-up, table definitions, commits and the run log."""
