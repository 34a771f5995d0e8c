"""Exchanges, the judge of how they went, the scorer of replies, and reviews."""
