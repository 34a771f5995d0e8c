"""People's names in text that leaves the warehouse.

A name that addresses someone is taken out, so that the sentence still reads: "Hey Sam!" becomes "Hey!". Any other
becomes <name>. Names are known from Faker's lists of first names, from the dialogue's speakers, and by their place.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from upturn.text.masking import mask

NAME = "<name>"
# Lower-case words from the vocabulary of bert-base-cased (Apache-2.0), and slang, places and brands that
# look like names.
_WORDS = Path(__file__).with_name("common_words.txt")
_ENGLISH = ("en_US", "en_GB", "en_IE")
_OTHERS = (
    "en",
    "en_IN",
    "en_NZ",
    "en_PK",
    "de_DE",
    "es_ES",
    "es_MX",
    "fr_FR",
    "id_ID",
    "it_IT",
    "nl_NL",
    "pl_PL",
    "pt_BR",
    "sv_SE",
    "tr_TR",
)

_WORD = re.compile(r"@user\b|(?<![\w<@#/.-])[^\W\d_]+(?:-[^\W\d_]+)?(?![\w>/@]|\.\w)|(?<=[.-])[A-Z][a-z]+\b(?!\.\w)")
_GREETED = re.compile(
    r"(?:^|[^\w'’])(?:(?:h+i+|he+y+a?|hel+o+|hiya|howdy|hola|yo|greetings|dear)(?: there| again)?"
    r"|(?:good )?(?:morning|afternoon|evening)"
    r"|(?P<other>thanks?(?: you)?(?: so much| again)?|thx|ty|cheers"
    r"|sorry|apologies|welcome|worries|no problem|congrats|bye))[,!]? $",
    re.IGNORECASE,
)
_INTRODUCED = re.compile(r"\b(?:name(?: is|['’]s)|spoke (?:to|with)|named|(?:mr|mrs|ms|miss|dr)\.?) $", re.IGNORECASE)
_TITLE = re.compile(r"\b(?:mr|mrs|ms|miss|dr)\.? $", re.IGNORECASE)
_PAUSE = re.compile(r" ?(?:[,.!?;:)…]|[-–—] |$|[^\x00-\x7f’\w])")
_SENTENCE_START = re.compile(r"(?:^|[.!?] |@user )$")
# One comma sets a name off. Two close together make a list.
_SET_OFF = re.compile(r"(?:^|[.!?] |[^,]{16})[^,]*(?<=[a-z]), $")
_ANYONE = {
    "there",
    "all",
    "again",
    "team",
    "everyone",
    "guys",
    "folks",
    "friend",
    "friends",
    "sir",
    "madam",
    "support",
    "you",
    "i",
}
_LOOK_BACK = 40


class _Lexicon(NamedTuple):
    words: frozenset[str]
    english: frozenset[str]
    names: frozenset[str]


@cache
def _lexicon() -> _Lexicon:
    def first_names(locales: Iterable[str]) -> frozenset[str]:
        found: set[str] = set()
        for locale in locales:
            with suppress(ImportError):
                found.update(map(str.casefold, import_module(f"faker.providers.person.{locale}").Provider.first_names))
        return frozenset(name for name in found if len(name) > 2)

    return _Lexicon(
        frozenset(_WORDS.read_text("utf-8").split()), first_names(_ENGLISH), first_names(_ENGLISH + _OTHERS)
    )


def is_word(word: str) -> bool:
    """Whether it is also an ordinary word, as `Mark` and `Sorry` are."""
    words, folded = _lexicon().words, word.casefold()
    stems = (folded, re.sub(r"(s|es|ed|ing|ly)$", "", folded), re.sub(r"(.)\1+$", r"\1", folded))
    return folded in words or (
        folded not in _lexicon().english and any(len(stem) > 3 and stem in words for stem in stems)
    )


def is_first_name(word: str) -> bool:
    return word.casefold() in (_lexicon().english if is_word(word) else _lexicon().names)


def speaker_names(speakers: Iterable[tuple[str | None, str | None]]) -> frozenset[str]:
    """The names in some (speaker, role) pairs. A helper's account is often a brand, so only its first names count."""
    parts = ((part, role) for speaker, role in speakers for part in re.findall(r"[^\W\d_]{3,}", speaker or ""))
    return frozenset(
        part.casefold() for part, role in parts if is_first_name(part) or not (is_word(part) or role == "assistant")
    )


def mask_people(text: str, speakers: frozenset[str] = frozenset()) -> str:
    """Mask all that `mask` does, and names. `speakers` is from `speaker_names`."""
    text, kept, done = mask(text), [], 0
    for word in _WORD.finditer(text):
        if word.start() < done:
            continue
        before = text[max(word.start() - _LOOK_BACK, 0) : word.start()]
        if not _is_name(word[0], before, text[word.end() : word.end() + 3], speakers):
            continue
        end = _with_surnames(text, word.end(), speakers) if word[0] != "@user" else word.end()
        lead, after = text[done : word.start()], text[end : end + 3]
        greeted, pauses = _GREETED.search(_TITLE.sub("", before)), _PAUSE.match(after)
        if after.startswith(("'s", "’s")):
            kept.append(lead + (word[0] if word[0] == "@user" else NAME))
        elif (greeted and (pauses or not greeted["other"])) or (pauses and _SET_OFF.search(before)):
            lead = _TITLE.sub("", lead).rstrip(", ")
            if lead.endswith("!"):
                end += len(after) - len(after.lstrip(",.!"))
            kept.append(lead + ("" if pauses or lead.endswith("!") else ","))
        elif after.startswith(", ") and _SENTENCE_START.search(before):
            kept.append(lead + text[end + 2 : end + 3].upper())
            end += 3
        else:
            kept.append(lead + (word[0] if word[0] == "@user" else NAME))
        done = end
    return "".join(kept) + text[done:]


def _is_name(word: str, before: str, after: str, speakers: frozenset[str]) -> bool:
    if word == "@user":
        return True
    folded, capital = word.casefold().partition("-")[0], word[0].isupper()
    if not (capital or folded in _lexicon().names or folded in speakers):
        return False
    known, greeted, pauses = (
        folded in speakers or is_first_name(folded),
        _GREETED.search(before),
        bool(_PAUSE.match(after)),
    )
    if is_word(folded):
        if greeted and word.istitle() and after[:1] in ",!." and before[-2:-1].isalpha() and folded not in _ANYONE:
            return not greeted["other"] or folded in _lexicon().names
        opens = after.startswith(", ") and folded in speakers
        addressed = (greeted and (pauses or not greeted["other"]) and (capital or pauses)) or (
            capital and pauses and _SET_OFF.search(before)
        )
        mid_sentence = capital and folded in speakers and not _SENTENCE_START.search(before)
        return known and bool(addressed or opens or mid_sentence or (capital and _INTRODUCED.search(before)))
    if known:
        return bool(word.istitle() or greeted or folded in speakers or (len(word) > 3 and folded in _lexicon().english))
    is_short = len(word) < 3 and not word.istitle()
    placed = (greeted and (pauses or not greeted["other"])) or _INTRODUCED.search(before)
    return not is_short and bool(placed or (word.istitle() and after[:1] in ".!?" and _SET_OFF.search(before)))


def _with_surnames(text: str, end: int, speakers: frozenset[str]) -> int:
    for _ in range(2):
        following = _WORD.match(text, end + 1) if text[end : end + 1] == " " else None
        if following and (
            following[0].casefold() in speakers
            or (following[0].istitle() and len(following[0]) > 1 and not is_word(following[0]))
        ):
            end = following.end()
    return end
