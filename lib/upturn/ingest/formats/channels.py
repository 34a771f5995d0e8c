"""`slack`, `discord` and `telegram`: a chat app's export, in which a channel is one endless dialogue."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import emoji

from upturn.ingest.columns import Layout
from upturn.ingest.entries import BY_TIME, DELETED, MEDIA, NOTICES, UNKNOWN_SPEAKER, Entry, Row, as_id
from upturn.ingest.json_rows import dig
from upturn.ingest.times import read_time

Message = dict[str, Any]
_SLACK_MARKUP = re.compile(r"<([@#!]?)([^<>|\s]+)(?:\|([^<>]*))?>")


def channel_name(path: str, level: str) -> str:
    """iOS calls every WhatsApp export `_chat.txt`, so there only the folder tells."""
    file = PurePosixPath(path)
    return file.parent.name if level == "folder" or file.stem == "_chat" else file.stem


class App(NamedTuple):
    """Each tuple has paths into a message, of which the first with a value counts."""

    # The columns that tell this app's rows.
    marks: tuple[str, ...]
    # The path of the channel's id in a row that holds `messages`. None if each row is a message, and the
    # folder the channel.
    channel: str | None
    speaker: tuple[str, ...]
    time: tuple[str, ...]
    text: Callable[[Message], Any]
    not_speech: Callable[[Message], str | None]
    thread: str | None = None

    def matches(self, layout: Layout) -> bool:
        return len(layout.among(self.marks)) == len(self.marks)

    def read(self, rows: Iterable[Row], layout: Layout, sample: Sequence[Row]) -> Iterator[Entry]:
        layout.used |= {
            "dialogue_id": self.channel or "the folder",
            "speaker": layout.chosen.speaker or self.speaker[0],
            "sent_at": self.time[0],
        }
        for row in rows:
            if row.problem or not isinstance(row.original, dict):
                yield Entry(row.line, row.original, problem=row.problem or "not a message")
            elif self.channel is None:
                yield self._entry(row.line, row.original, {}, channel_name(layout.path, "folder"), layout)
            else:
                channel = as_id(dig(row.original, self.channel)) or channel_name(layout.path, "file")
                messages = (message for message in row.original.get("messages") or () if isinstance(message, dict))
                yield from (
                    self._entry(line, message, row.original, channel, layout)
                    for line, message in enumerate(messages, 1)
                )

    def _entry(self, line: int, message: Message, around: Message, channel: str, layout: Layout) -> Entry:
        def first(*paths: str | None) -> Any:
            return next((value for path in paths if path and (value := dig(message, path))), None)

        thread, time = as_id(first(self.thread)), read_time(first(*self.time))
        text, dialogue = self.text(message), f"{channel}/{thread}" if thread else channel
        skipped = self.not_speech(message) or (None if str(text or "").strip() else MEDIA)
        if time is None:
            return Entry(line, message, problem=None if skipped else "no readable time", skipped=skipped and NOTICES)
        kept = {name: value for name in layout.settings.keep if (value := as_id(first(name) or dig(around, name)))}
        speaker = as_id(first(layout.chosen.speaker, *self.speaker)) or UNKNOWN_SPEAKER
        entry = Entry(line, message, text, dialogue, dialogue, speaker, position=BY_TIME, timed=True, time=time)
        return entry._replace(skipped=skipped, attributes=kept or None, endless=not thread)


def _slack_text(message: Message) -> str:
    def plain(markup: re.Match[str]) -> str:
        kind, target, label = markup.groups()
        return (
            f"{'#' if kind == '#' else '@'}{label or target}"
            if kind
            else target.removeprefix("mailto:").removeprefix("tel:")
        )

    text = re.sub(r":skin-tone-\d:", "", _SLACK_MARKUP.sub(plain, str(message.get("text") or "")))
    return emoji.emojize(text, language="alias")


def _slack_notice(message: Message) -> str | None:
    if message.get("subtype") in (None, "thread_broadcast", "file_share", "me_message", "bot_message"):
        return None
    return DELETED if message["subtype"] == "tombstone" else NOTICES


def _telegram_text(message: Message) -> Any:
    """Text with formatting is a list of pieces."""
    text = message.get("text")
    return (
        "".join(str(piece.get("text", "") if isinstance(piece, dict) else piece) for piece in text)
        if isinstance(text, list)
        else text
    )


APPS = {
    "slack": App(
        ("type", "ts"), None, ("user", "username", "bot_id"), ("ts",), _slack_text, _slack_notice, "thread_ts"
    ),
    "discord": App(
        ("guild.id", "channel.id", "messages"),
        "channel.id",
        ("author.name", "author.id"),
        ("timestamp",),
        lambda message: message.get("content"),
        lambda message: (
            None if str(message.get("type")).strip().lower() in ("default", "reply", "0", "19") else NOTICES
        ),
    ),
    "telegram": App(
        ("type", "id", "messages"),
        "id",
        ("from", "from_id"),
        ("date_unixtime", "date"),
        _telegram_text,
        lambda message: (
            NOTICES if message.get("type") != "message" else "forwards" if "forwarded_from" in message else None
        ),
    ),
}


def recognise(layout: Layout, sample: Sequence[Row]) -> str | None:
    """Other exports have columns of the same names, so the values must fit too."""
    first = sample[0].original if sample and isinstance(sample[0].original, dict) else {}
    fits = {
        "slack": first.get("type") == "message" and not layout.candidates("dialogue_id"),
        "discord": bool(first),
        "telegram": bool(
            re.fullmatch(
                r"(personal|bot)_chat|saved_messages|replies|verification_codes|(private|public)_(group|supergroup|channel)",
                str(first.get("type")),
            )
        ),
    }
    return next((name for name, app in APPS.items() if fits[name] and app.matches(layout)), None)
