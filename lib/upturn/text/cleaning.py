"""Text as it is stored: one line, entities decoded, emoji whole."""

import re
import unicodedata
from itertools import groupby

import emoji
import ftfy
from ftfy import fixes

# Zero-width joiners and tag characters are parts of emoji, so they stay.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
_SEQUENCE_PART = re.compile("[\u200d\u20e3\ufe0f\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_PART = "[\u200d\u20e3\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"
_SPLIT_SEQUENCE = re.compile(rf"[^ ](?: ?\u200d ?[^\x00-\x7f]| ?{_PART})+")
_SPLIT_FLAG = re.compile("[\U0001f1e6-\U0001f1ff] ?[\U0001f1e6-\U0001f1ff]")
# Text that was read in the wrong encoding holds one of these. Emoji, curly quotes, dashes and … do not, and
# ftfy is slow.
_MAYBE_MISREAD = re.compile(
    "[\x80-\u200c\u200e-\u2012\u2015-\u2017\u201a\u201b\u201e-\u2025\u2027-\u25ff\ud800-\udfff\ufffd]"
)
# Combining marks are not word characters, so any long pile of them lies within such a run.
_MAYBE_MARKS = re.compile(r"[^\w\x00-\x7f]{32,}")
# Each round reads the whole text, and `&amp;amp;amp;...` could ask for thousands.
_MAX_UNESCAPES = 16


def clean_text(text: str) -> str:
    """Repair what exports, tokenisers and spreadsheets do to text, and change nothing else."""
    # Twitter escapes text that was sometimes escaped already.
    for _ in range(_MAX_UNESCAPES):
        if "&" not in text or (decoded := fixes.unescape_html(text)) == text:
            break
        text = decoded
    if "\x1b" in text:
        text = fixes.remove_terminal_escapes(text)
    if text.isascii():
        return " ".join(_INVISIBLE.sub("", text).split())
    if _MAYBE_MISREAD.search(text):
        text = fixes.fix_c1_controls(ftfy.fix_encoding(fixes.fix_surrogates(text)))
    text = _MAYBE_MARKS.sub(_sort_marks, _INVISIBLE.sub("", text))
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if _SEQUENCE_PART.search(text):
        text = _SPLIT_FLAG.sub(_rejoin, _SPLIT_SEQUENCE.sub(_rejoin, text))
    return text


def _sort_marks(run: re.Match[str]) -> str:
    """Put marks in the order that `normalize` would, whose own sort takes time in the square of their number."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    groups = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def _rejoin(match: re.Match[str]) -> str:
    joined = match[0].replace(" ", "")
    return joined if emoji.is_emoji(joined) or emoji.is_emoji(joined.replace("\ufe0f", "")) else match[0]
