"""What a channel adds to a message, and a chatbot should not learn: handles in front, signatures and part numbers."""

import re

from upturn.text.masking import HANDLE, LINK
from upturn.text.names import NAME, is_first_name, is_word

_LINK = rf"(?:{LINK}|<url>)"
_LEADING_HANDLES = re.compile(rf"^(?:\.?{HANDLE}[\s,:.-]*)+")
# In "@shop has lost my order." the handle is the subject. In "@shop has it shipped?" it is not.
_SUBJECT = re.compile(
    rf"^\.?{HANDLE}(?= (?:has|is|said|says|keeps|needs|sucks) (?!it |this |that |there |my |the )[^?.!]*(?:[.!]|$))"
)
_GOES_ON = re.compile(rf"(?:{HANDLE} )*(?:\.\.\.|…)")
_COLLEAGUE = re.compile(r"(?<!\S)[\^*][A-Z]{2,3}\b(?!\*)")
_ADDRESSED = re.compile(rf"(?P<word>\S+) {NAME}(?=[.!?,]| [^\w\s]|$)")
_TAKES_A_NAME = {
    "to",
    "with",
    "for",
    "is",
    "by",
    "from",
    "and",
    "or",
    "of",
    "at",
    "in",
    "on",
    "about",
    "ask",
    "tell",
    "called",
    "named",
    "i'm",
    "i’m",
    "the",
    "colleague",
}
_TRAILING_HANDLES = re.compile(rf"(?<=[^\w\s,:])(?: {HANDLE})+$")
_PART = r"(?:[(\[]?(?P<part>[1-9]) ?(?:/|of) ?(?P<parts>[2-6])[)\]]?|[(\[][1-9][)\]]|\(cont\.?\))"
_FIRST_PART = re.compile(rf"^(?:{_PART}[.:]?|[1-4][:/]) (?!of |an? |hours?\b|price\b)")
_LAST_PART = re.compile(rf"(?<![\d/$£€]){_PART}\.?$")
# After these, 1/2 is a date or an amount.
_NEEDS_A_NUMBER = re.compile(
    r"\b(?:on|by|since|until|till|from|is|was|only|about|a|it|than|got|rated?) $", re.IGNORECASE
)
_NAME = r"[A-ZÀ-Þ][^\W\d_]{0,20}(?: ?[A-Z][^\W\d_]{0,15})?\.?"
_CARET = re.compile(rf"(?<!\^)\^ ?(?:{_NAME}|[^\W\d_]{{1,12}})?[ .]*(?<!\^\^)$")
_MARKED = re.compile(
    rf"(?:(?<!\w)(?:[*~]|/{{1,2}}|[-–—]{{1,2}})|(?<=[a-z])[*~]) ?(?P<name>{_NAME}|[a-z]{{2,3}}$)[*.]*$"
)
_BARE = re.compile(r"(?<=[^\w\s,:'’\"&/-] )(?P<name>[A-Z][^\W\d_]{1,15})(?: [A-Z])?\.?$")
# As in "Thanks-Maria", and not "Wi-Fi".
_HYPHENATED = re.compile(r"(?<=[a-z])- ?(?P<name>[A-Z][a-z]{2,15}|[A-Z]{2})$")
_UNPUNCTUATED = re.compile(
    r"(?<!\b(?:to|at|in|of|by|or|is))(?<!\b(?:for|and))(?<!\b(?:from|with)) (?P<name>[A-Z][a-z]{2,15})$"
)
# In a script with no capitals, two at the end are initials.
_FOREIGN_INITIALS = re.compile(r"(?<![A-Za-z])[A-Z]{2}$")
_UNCASED_SCRIPT = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_CLOSING = re.compile(
    r"(?<=[.!?] )(?:(?:kind |best |warm )?regards|sincerely|best(?: wishes)?|yours \w+)\b[,.]?(?: [^\s.!?]+){0,5}$",
    re.IGNORECASE,
)
# A link that no sentence leads up to is a button, such as Twitter's for a direct message.
_SENTENCE_END = re.compile(r"[^\w\s:,>→👉-]$")
_LAST_LINKS = re.compile(rf"(?: {_LINK})+$")
_NOT_INITIALS = {"OK", "DM", "PM", "AM", "US", "UK", "LOL", "OMG", "FYI", "ASAP", "NO", "YES", "ID", "TV"}
# Signatures stand at the end, so only this much of a text is searched.
_TAIL = 300


def tidy(text: str, *, is_helper: bool) -> str:
    """`@ann Sorry! 1/2 ^JK` becomes `Sorry!`. A helper signs in more ways than other people do."""
    text = _LEADING_HANDLES.sub("", text if is_helper else _SUBJECT.sub(NAME, text))
    text = _FIRST_PART.sub("", text)
    head, tail = text[:-_TAIL], text[-_TAIL:]
    while (shorter := _without_ending(tail, is_helper).rstrip()) != tail:
        tail = shorter
    return _COLLEAGUE.sub(NAME, head + tail) if is_helper else head + tail


def without_address(masked: str) -> str:
    """A name at the end of a helper's clause is nearly always the customer's: `That's great <name>!`"""
    return _ADDRESSED.sub(
        lambda found: (
            found[0]
            if found["word"].lower() in _TAKES_A_NAME or found["word"][-1] in ".!?:"
            else found["word"].rstrip(",")
        ),
        masked,
    )


def is_later_part(text: str) -> bool:
    """Whether it goes on from another post, as `(2/2) ... and so` does."""
    whole, text = text, _LEADING_HANDLES.sub("", text)
    marker = _FIRST_PART.match(text) or _last_part(_MARKED.sub("", _CARET.sub("", text[-_TAIL:])).rstrip())
    return bool(_GOES_ON.match(whole)) or bool(marker and int(re.findall(r"\d", marker[0] + "1")[0]) > 1)


def _last_part(text: str) -> re.Match[str] | None:
    part = _LAST_PART.search(text)
    is_marker = (
        part and (part["part"] or "0") <= (part["parts"] or "9") and not _NEEDS_A_NUMBER.search(text[: part.start()])
    )
    return part if is_marker else None


def _without_ending(text: str, is_helper: bool) -> str:
    if links := _LAST_LINKS.search(text):
        said = text[: links.start()]
        if is_helper and _SENTENCE_END.search(said):
            return said
        unsigned = _without_ending(said, is_helper).rstrip()
        return text if unsigned == said else unsigned + links[0]
    ending = _last_part(text) or _CARET.search(text) or _TRAILING_HANDLES.search(text)
    if not ending and is_helper:
        ending = _CLOSING.search(text) or _signature(text)
    return text[: ending.start()] if ending else text


def _signature(text: str) -> re.Match[str] | None:
    for form in (_MARKED, _BARE, _HYPHENATED, _UNPUNCTUATED):
        if (found := form.search(text)) and _signs(found["name"], form):
            return found
    return _FOREIGN_INITIALS.search(text) if _UNCASED_SCRIPT.search(text) else None


def _signs(name: str, form: re.Pattern[str]) -> bool:
    """The plainer the mark in front of a word, the less it need look like a name."""
    first = name.rstrip(".").split()[0]
    if first.isupper() and len(first) <= 4:
        return form is _MARKED or first not in _NOT_INITIALS
    if form in (_HYPHENATED, _UNPUNCTUATED):
        return is_first_name(first) and not is_word(first)
    is_nickname = form is _MARKED and len(first) <= 3 and first.istitle()
    return is_nickname or is_first_name(first) or not is_word(first)
