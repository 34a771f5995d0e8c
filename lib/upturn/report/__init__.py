"""What people read: the summary of a run, and the results of queries."""
