"""`whatsapp`: a message begins with its time and its sender, and may go on for several lines."""

import re
from collections.abc import Iterable, Iterator

from upturn.ingest.entries import BY_TIME, DELETED, MEDIA, NOTICES, Entry
from upturn.ingest.formats.channels import channel_name
from upturn.ingest.times import read_time

_TIME = r"\d{1,4}[./-] ?\d\d?[./-] ?\d{2,4},?\s\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[ap]\.?\s?m\.?)?"
# iOS puts the time in brackets, and Android a dash after it.
_START = re.compile(rf"\u200e?(?:\[({_TIME})\]|({_TIME})\s[-–])\s(.*)", re.IGNORECASE | re.DOTALL)
_SENDER = re.compile(r'((?:(?! changed | created | added )[^:"“\n]){1,60}):(?:\s|$)(.*)', re.DOTALL)
_MEDIA = re.compile(r"<[^<>]{5,80}>|null|(?:image|video|audio|sticker|GIF|document|Contact card) omitted")
_ATTACHED = re.compile(
    r"^\u200e?\S[^\n]*\.\w{3,4} \([^()\n]+\)$|\u200e?<(?:attached: [^<>]+|This message was edited)>|\u200e\w+ omitted$",
    re.MULTILINE,
)
_DELETED = re.compile(r"(?:This message was deleted|You deleted this message)\.?")
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200e\u200f\u202a\u202c\u2068\u2069"))


def matches(head: list[str]) -> bool:
    starts = [found[3] for line in head if (found := _START.match(line))]
    first = next((line for line in head if line.strip()), "")
    return bool(_START.match(first)) and any(map(_SENDER.match, starts))


def read(lines: Iterable[str], path: str) -> Iterator[Entry]:
    channel, start = channel_name(path, "file"), 1
    message: list[str] = []
    for number, line in enumerate(lines, 1):
        if _START.match(line) and message:
            yield _entry(start, message, channel)
            start, message = number, []
        if line.strip():
            message.append(line.rstrip("\r\n"))
    if message:
        yield _entry(start, message, channel)


def _entry(line: int, message: list[str], channel: str) -> Entry:
    whole = "\n".join(message)
    if not (start := _START.match(whole)) or not (time := read_time(start[1] or start[2])):
        return Entry(line, whole, problem="no readable time")
    if not (said := _SENDER.match(start[3])):
        return Entry(line, whole, skipped=NOTICES)
    speaker, marked = said[1].translate(_DIRECTION_MARKS).lstrip("~ \u202f"), _ATTACHED.sub("", said[2])
    text, skipped = marked.translate(_DIRECTION_MARKS).strip(), None
    if _DELETED.fullmatch(text):
        skipped = DELETED
    elif not text or _MEDIA.fullmatch(text):
        skipped = MEDIA
    elif marked.startswith("\u200e"):
        # iOS gives its own notices a sender, and this invisible mark.
        skipped = NOTICES
    return Entry(
        line,
        whole,
        text,
        channel,
        channel,
        speaker,
        position=BY_TIME,
        timed=True,
        time=time,
        skipped=skipped,
        endless=True,
    )
