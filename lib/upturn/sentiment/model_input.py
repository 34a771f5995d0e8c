"""The text that the classifier reads, in training and in use."""

import re

from upturn.text.emojis import split_emoji
from upturn.text.masking import HANDLE, LINK

_LINK = re.compile(f"{LINK}|<URL>")
_HANDLE = re.compile(HANDLE)


def split_turn(text: str) -> tuple[list[str], str]:
    """A turn's emoji, for the mapper, and its words, for the classifier.

    Links go and handles become `@user`. The words are empty where there is nothing left to classify.
    """
    emojis, words = split_emoji(text)
    if "://" in words or "www." in words or "<URL>" in words:
        words = _LINK.sub(" ", words)
    said = words
    if "@" in words:
        words, said = _HANDLE.sub("@user", words), _HANDLE.sub("", words)
    # Punctuation beside an emoji says nothing, but `:(` alone does.
    has_words = any(map(str.isalnum, said)) if emojis else bool(said.strip())
    return emojis, " ".join(words.split()) if has_words else ""
