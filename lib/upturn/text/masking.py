"""Masking of what points to a person, for text that leaves the warehouse."""

import re

_PATTERNS = {
    "url": r"https?://\S+|\bwww\.\S+",
    "email": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "user": r"(?<!\w)@\w+",
    "phone": r"(?<![\w.,$€£])(?:\+ ?)?\(?\d(?:[ .\-()]{0,2}\d){6,14}(?!\w)",
}
_PERSONAL = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))
_MASKS = {"url": "<url>", "email": "<email>", "user": "@user", "phone": "<phone>"}
# Dates, ranges of years, decimals and counting look like phone numbers, and are not.
_OTHER_NUMBER = re.compile(
    r"\d{4}[-.]\d\d?[-.]\d\d?( \d\d)?|\d\d?[-.]\d\d?[-.]\d{4}|(?:19|20)\d\d ?[- ] ?(?:19|20)\d\d|\d+\.\d+|\d( \d)+"
)


def mask(text: str) -> str:
    """Replace handles, links, e-mail addresses and phone numbers with placeholders."""
    return _PERSONAL.sub(_placeholder, text)


def _placeholder(match: re.Match[str]) -> str:
    if match.lastgroup == "phone" and _OTHER_NUMBER.fullmatch(match[0]):
        return match[0]
    return _MASKS[str(match.lastgroup)]
