"""Spark itself: sessions, row mapping, shipping models, and files."""
