"""What a channel adds to a message, and a chatbot should not learn: handles in front, signatures and part numbers."""

import re

from upturn.text.masking import HANDLE, LINK
from upturn.text.names import is_first_name, is_word

_LINK = rf"(?:{LINK}|<url>)"
_LEADING_HANDLES = re.compile(rf"^(?:\.?{HANDLE}[\s,:.-]*)+")
_TRAILING_HANDLES = re.compile(rf"(?<=[^\w\s,:])(?: {HANDLE})+$")
_PART = r"(?:[(\[]?(?P<part>[1-9]) ?(?:/|of) ?(?P<parts>[2-6])[)\]]?|[(\[][1-9][)\]]|\(cont\.?\))"
_FIRST_PART = re.compile(rf"^(?:{_PART}[.:]?|[1-4][:/]) (?!of |an? |hours?\b|price\b)")
_LAST_PART = re.compile(rf"(?<![\d/$£€]){_PART}\.?$")
# After these, 1/2 is a date or an amount.
_NEEDS_A_NUMBER = re.compile(
    r"\b(?:on|by|since|until|till|from|is|was|only|about|a|and|it|than|got|rated?) $", re.IGNORECASE
)
_NAME = r"[A-ZÀ-Þ][^\W\d_]{0,20}(?: ?[A-Z][^\W\d_]{0,15})?\.?"
_CARET = re.compile(rf"\^ ?(?:{_NAME}|[^\W\d_]{{1,12}})$")
_MARKED = re.compile(rf"(?:(?<!\w)(?:[*~]|/{{1,2}}|[-–—]{{1,2}})|(?<=[a-z])[*~]) ?(?P<name>{_NAME}|[a-z]{{2,3}}$)\*?$")
_BARE = re.compile(r"(?<=[^\w\s,:'’\"&/-] )(?P<name>[A-Z][^\W\d_]{1,15})(?: [A-Z])?\.?$")
_CLOSING = re.compile(
    r"(?<=[.!?] )(?:(?:kind |best |warm )?regards|sincerely|best(?: wishes)?|yours \w+)\b[,.]?(?: [^\s.!?]+){0,5}$",
    re.IGNORECASE,
)
# A link that no sentence leads up to is a button, such as Twitter's for a direct message.
_SENTENCE_END = re.compile(r"[^\w\s:,>→👉-]$")
_LAST_LINKS = re.compile(rf"(?: {_LINK})+$")
_NOT_INITIALS = {"OK", "DM", "TY", "PM", "AM", "US", "UK", "LOL", "OMG", "FYI", "ASAP", "NO", "YES", "ID", "TV"}
# Signatures stand at the end, so only this much of a text is searched.
_TAIL = 300


def tidy(text: str, *, is_helper: bool) -> str:
    """`@ann Sorry! 1/2 ^JK` becomes `Sorry!`. A helper signs in more ways than other people do."""
    text = _LEADING_HANDLES.sub("", text)
    text = _FIRST_PART.sub("", text)
    head, tail = text[:-_TAIL], text[-_TAIL:]
    while (shorter := _without_ending(tail, is_helper).rstrip()) != tail:
        tail = shorter
    return head + tail


def _without_ending(text: str, is_helper: bool) -> str:
    if links := _LAST_LINKS.search(text):
        said = text[: links.start()]
        if is_helper and _SENTENCE_END.search(said):
            return said
        unsigned = _without_ending(said, is_helper).rstrip()
        return text if unsigned == said else unsigned + links[0]
    part = _LAST_PART.search(text)
    if part and (part["part"] or "0") <= (part["parts"] or "9") and not _NEEDS_A_NUMBER.search(text[: part.start()]):
        return text[: part.start()]
    ending = _CARET.search(text) or _TRAILING_HANDLES.search(text)
    if not ending and is_helper:
        ending = _CLOSING.search(text) or next(
            (found for form in (_MARKED, _BARE) if (found := form.search(text)) and _signs(found["name"], form)), None
        )
    return text[: ending.start()] if ending else text


def _signs(name: str, form: re.Pattern[str]) -> bool:
    first = name.rstrip(".").split()[0]
    if first.isupper() and len(first) <= 4:
        return form is _MARKED or first not in _NOT_INITIALS
    return is_first_name(first) or not is_word(first)
