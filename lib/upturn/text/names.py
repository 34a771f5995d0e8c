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


class _Place(NamedTuple):
    """The few characters on each side of a word."""

    before: str
    after: str

    @property
    def pauses(self) -> bool:
        return bool(_PAUSE.match(self.after))

    @property
    def is_greeted(self) -> bool:
        """`Hi Sam we can` and `Thanks Sam!`, but not `Thanks Sam told me`."""
        greeting = _GREETED.search(_TITLE.sub("", self.before))
        return bool(greeting and (self.pauses or not greeting["other"]))

    @property
    def is_addressed(self) -> bool:
        return self.is_greeted or (self.pauses and bool(_SET_OFF.search(self.before)))

    @property
    def opens_sentence(self) -> bool:
        return bool(_SENTENCE_START.search(self.before))

    @property
    def is_introduced(self) -> bool:
        return bool(_INTRODUCED.search(self.before))


def mask_people(text: str, speakers: frozenset[str] = frozenset()) -> str:
    """Mask all that `mask` does, and names. `speakers` is from `speaker_names`."""
    text, kept, done = mask(text), [], 0
    for word in _WORD.finditer(text):
        before, is_handle = text[max(word.start() - _LOOK_BACK, 0) : word.start()], word[0] == "@user"
        if word.start() < done or not (
            is_handle or _is_name(word[0], _Place(before, text[word.end() : word.end() + 3]), speakers)
        ):
            continue
        end = word.end() if is_handle else _with_surnames(text, word.end(), speakers)
        lead, place = text[done : word.start()], _Place(before, text[end : end + 3])
        if place.is_addressed and not place.after.startswith(("'s", "’s")):
            lead = _TITLE.sub("", lead).rstrip(", ")
            if lead.endswith("!"):
                end += len(place.after) - len(place.after.lstrip(",.!"))
            kept.append(lead if place.pauses or lead.endswith("!") else f"{lead},")
        elif place.opens_sentence and place.after.startswith(", "):
            kept.append(lead + place.after[2:].upper())
            end += 3
        else:
            kept.append(lead + (word[0] if is_handle else NAME))
        done = end
    return "".join(kept) + text[done:]


def _is_name(word: str, place: _Place, speakers: frozenset[str]) -> bool:
    folded = word.casefold().partition("-")[0]
    if not (word[0].isupper() or folded in _lexicon().names or folded in speakers):
        return False
    if is_word(folded):
        return _is_word_a_name(word, folded, place, folded in speakers)
    if folded in speakers or is_first_name(folded):
        is_sure = folded in speakers or (len(folded) > 3 and folded in _lexicon().english)
        return word.istitle() or is_sure or place.is_greeted
    # Only its place can tell.
    ends_sentence = word.istitle() and place.after[:1] in ".!?"
    is_initials = len(word) < 3 and not word.istitle()
    return not is_initials and (place.is_greeted or place.is_introduced or (ends_sentence and place.is_addressed))


def _is_word_a_name(word: str, folded: str, place: _Place, is_speakers: bool) -> bool:
    """Such as `Mark`, `Will` and `Dot`."""
    capital, greeting = word[0].isupper(), _GREETED.search(place.before)
    follows_at_once = greeting and place.before[-2:-1].isalpha()
    if greeting and follows_at_once and word.istitle() and place.after[:1] in ",!." and folded not in _ANYONE:
        return not greeting["other"] or folded in _lexicon().names
    if is_speakers and (place.after.startswith(", ") or (capital and not place.opens_sentence)):
        return True
    is_placed = (place.is_addressed or place.is_introduced) if capital else (place.is_greeted and place.pauses)
    return (is_speakers or is_first_name(folded)) and is_placed


def _with_surnames(text: str, end: int, speakers: frozenset[str]) -> int:
    for _ in range(2):
        following = _WORD.match(text, end + 1) if text[end : end + 1] == " " else None
        if following and (
            following[0].casefold() in speakers
            or (following[0].istitle() and len(following[0]) > 1 and not is_word(following[0]))
        ):
            end = following.end()
    return end
