"""Masking of what points to a person, for text that leaves the warehouse.

LLM replies are stored under a hash of the masked prompt, so a text that is masked differently is paid for again.
"""

import re

LINK = r"https?://\S+|\bwww\.\S+"
HANDLE = r"(?<!\w)@\w+"

# Every repeat in a number is bounded, so that the work at each place in a text is too.
_NEXT_DIGIT = r"(?:[ .\-()]{0,2}\d)"
_YEAR = r"(?:19|20)\d\d"
_YEARS = rf"{_YEAR} ?[- ] ?{_YEAR}"
_DAY = r"(?:[0-2]?\d|3[01])"
_DATE = rf"(?:{_YEAR}[-.]{_DAY}[-.]{_DAY}|{_DAY}[-.]{_DAY}[-.]{_YEAR})"
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}(?!\d)"
_VERSIONS = (
    # No group of a phone number is a lone 0: 10.0.15063.674, 5.15.0-1034.
    r"\d{1,4}\.(?:0(?:\.\d{1,6}){1,2}|\d{1,3}\.0(?:[.-]\d{1,6})?)",
    # Two short groups and a build number: 16.11.32106.194, 6.1.17601. But 21.01.234.567 may be a phone's.
    r"(?!\d\d\.\d\d\.\d{2,3}\.\d\d)"
    rf"(?:[1-9]\d?|{_YEAR})\.\d\d?\.(?:\d{{1,5}}\.\d{{1,3}}|\d{{4,5}}(?![ -]\d{{3}}))",
)
# A product's own number may come first, as in `Windows 10 10.0.19045`.
_VERSION = rf"(?:[1-9]\d? (?=\d{{1,3}}\.0\.))?(?!{_IPV4})(?:{'|'.join(_VERSIONS)})"

_APART = r"(?<![\w.,$€£])"
_AFTER_PUNCTUATION = (
    # `me,555`, `Tel.555` and `ok...555`, but not the fractions in `3,14`, `3.14` and `p=.05`.
    r"(?:(?<=,)(?<!\d,)|(?<=[^\s\d=<>(+\-$€£]\.)"
    # A list of numbers, where the next is too long for a fraction.
    rf"|(?<=\d\d,)(?=\d{_NEXT_DIGIT}{{9}}))(?=\d)"
    # The 5 in `No.5 5550100199` is no part of what follows it.
    rf"(?!\d \(?\d{_NEXT_DIGIT}{{6}}|\d{{1,4}} (?:\(?\d{_NEXT_DIGIT}{{9}}|{_DATE}|{_YEARS}))"
)
_NUMBER_START = rf"(?=[\d+(])(?:{_APART}|{_AFTER_PUNCTUATION})"

_PATTERNS = {
    "url": LINK,
    "email": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "user": HANDLE,
    # Taken whole, so that their digits do not run on into a time or a phone number after them.
    "date_or_version": rf"{_NUMBER_START}\(?(?:{_DATE}(?:-{_DATE})?|{_VERSION})(?!\w|[.-]\d)",
    "phone": rf"{_NUMBER_START}(?:\+ ?)?\(?\d{_NEXT_DIGIT}{{6,14}}(?!\w)",
}
_PERSONAL = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))
_MASKS = {"url": "<url>", "email": "<email>", "user": "@user", "phone": "<phone>"}
# Dates of any century, ranges of years, decimals, millions and counting look like phone numbers, and are not.
_OTHER_NUMBER = re.compile(
    rf"\d{{4}}[-.]\d\d?[-.]\d\d?( \d\d)?|\d\d?[-.]\d\d?[-.]\d{{4}}|{_YEARS}|\d+\.\d+|[1-9](\.\d{{3}}){{2}}|\d( \d)+"
)
_AMOUNT = re.compile(r"[1-9]\d{6,8}|[1-9]\d{0,2}(?:[ .]\d{3}){2,3}")
_CURRENCY = r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|Rs)\b)"
# A sign that has a number on its other side belongs to that one: `20€ 612 345 678`.
_CURRENCY_BEFORE = re.compile(rf"(?<![\d$])(?<!\d ){_CURRENCY}\.? ?\Z")
_CURRENCY_AFTER = re.compile(rf"(?:,\d\d)? ?{_CURRENCY}(?! ?[\d$])")


def mask(text: str) -> str:
    """Replace handles, links, e-mail addresses and phone numbers with placeholders."""
    return _PERSONAL.sub(_placeholder, text)


def _placeholder(match: re.Match[str]) -> str:
    if match.lastgroup == "phone" and (_OTHER_NUMBER.fullmatch(match[0]) or _is_price(match)):
        return match[0]
    return _MASKS.get(str(match.lastgroup), match[0])


def _is_price(number: re.Match[str]) -> bool:
    text, (start, end) = number.string, number.span()
    has_currency = _CURRENCY_BEFORE.search(text, max(start - len("USD. "), 0), start) or _CURRENCY_AFTER.match(
        text, end
    )
    return bool(has_currency and _AMOUNT.fullmatch(number[0]))
