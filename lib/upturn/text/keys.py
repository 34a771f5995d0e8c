"""Hashes that name a thing by its content."""

import hashlib


def key_of(*parts: object) -> str:
    """80 bits of hash: no collision is to be expected among billions of turns."""
    return hashlib.blake2b("\x1f".join(map(str, parts)).encode(), digest_size=10).hexdigest()


def content_key(text: str) -> str:
    """128 bits of hash, under which paid work is stored. spark/rows.py has the same in SQL."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]
