"""Alternative replies along 12 commonsense relations, and their ranking."""
