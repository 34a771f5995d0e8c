"""Files and tables in; turns and rejects out."""
