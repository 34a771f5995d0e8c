"""The three sentiment labels, and the ways in which data sets and models spell them."""

import re
from typing import Literal

Label = Literal["negative", "neutral", "positive"]

# From worst to best. This is also the order of every probability vector.
LABELS: tuple[Label, ...] = ("negative", "neutral", "positive")

_NAMES = {name: label for label in LABELS for name in (label, label[:3], f"very {label}")}
_STARS = re.compile(r"([1-5])(?:[.,]0)?(?: ?stars?)?")


def label_from_name(name: str) -> Label | None:
    """`Positive`, `NEG` or `very negative` as a label. Bare numbers have no agreed order, so give None."""
    return _NAMES.get(name.strip().lower().removesuffix(".").replace("_", " "))


def label_from_stars(stars: str) -> Label | None:
    """One or two stars are negative, three neutral, four or five positive."""
    match = _STARS.fullmatch(stars.strip().lower())
    if not match:
        return None
    count = int(match[1])
    return "negative" if count < 3 else "neutral" if count == 3 else "positive"
