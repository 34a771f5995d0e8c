"""Finding emoji in text, and folding their variants."""

import re
from collections.abc import Iterator
from functools import lru_cache

import emoji

# Every emoji lies within a run of non-ASCII characters, but for the first character of a keycap.
# Opening with a plain set of characters lets `re` skip ahead, which is twice as fast as an optional keycap first.
_RUN = re.compile(r"[#*0-9\x80-\U0010ffff](?:(?<![#*0-9])|(?=[\ufe0f\u20e3]))[^\x00-\x7f]*")
# Several times the length of the longest emoji.
_PIECE = 64
_TONE_OR_SELECTOR = re.compile("[\U0001f3fb-\U0001f3ff\ufe0e\ufe0f]")
_GENDER_OR_DIRECTION = re.compile("\u200d[\u2640\u2642\u27a1]")
_UNGENDERED = str.maketrans("👨👩👦👧👴👵🤴👸🤰🫃", "🧑🧑🧒🧒🧓🧓🫅🫅🫄🫄")
_GROUPS = {
    "🧑\u200d❤\u200d💋\u200d🧑": "💏",
    "🧑\u200d❤\u200d🧑": "💑",
    **dict.fromkeys("👫👬👭", "🧑\u200d🤝\u200d🧑"),
    "🫱\u200d🫲": "🤝",
    "🧑\u200d🐰\u200d🧑": "👯",
    "🧑\u200d\U0001faef\u200d🧑": "🤼",
}


@lru_cache(maxsize=1 << 16)
def _split_run(run: str) -> tuple[tuple[str, ...], str]:
    """The emoji in a run, and the run with a space in place of each."""
    pieces = list(_pieces(run)) if run.count("\u200d") > _PIECE else [run]
    found = [match for piece in pieces for match in emoji.emoji_list(piece)]
    if not found:
        return (), run
    rest = "".join(emoji.replace_emoji(piece, " ") for piece in pieces).replace("\ufe0f", "").replace("\u200d", "")
    return tuple(match["emoji"] for match in found), rest


def _pieces(run: str) -> Iterator[str]:
    """Short pieces of a run, cut between emoji. The `emoji` package takes time in the square of a text's joiners."""
    start = 0
    while len(run) - start > 3 * _PIECE:
        starts = (match["match_start"] for match in emoji.emoji_list(run[start : start + 3 * _PIECE]))
        # Where no emoji starts in the middle third, none lies across the centre.
        length = next((place for place in starts if _PIECE <= place < 2 * _PIECE), 3 * _PIECE // 2)
        yield run[start : start + length]
        start += length
    yield run[start:]


def split_emoji(text: str) -> tuple[list[str], str]:
    """The emoji that `emoji.emoji_list` finds, in order, and the text without them."""
    found: list[str] = []
    if text.isascii():
        return found, text

    def take(run: re.Match[str]) -> str:
        emojis, rest = _split_run(run[0])
        found.extend(emojis)
        return rest

    return found, _RUN.sub(take, text)


@lru_cache(maxsize=1 << 14)
def fold(symbol: str) -> str:
    """One form for all skin tones, genders and presentations. A skin tone alone folds to nothing."""
    plain = _GENDER_OR_DIRECTION.sub("", _TONE_OR_SELECTOR.sub("", symbol)).translate(_UNGENDERED)
    is_family = "\u200d🧒" in plain
    return "👪" if is_family else _GROUPS.get(plain, plain)
