"""Which stage reads and writes what."""
