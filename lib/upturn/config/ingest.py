"""Settings for reading the input."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from upturn.config.sections import Section, Several

Format = Literal[
    "auto",
    "text",
    "turns",
    "messages",
    "threads",
    "dailydialog",
    "empathetic",
    "personachat",
    "topicalchat",
    "wizard",
    "meld",
    "slack",
    "discord",
    "telegram",
    "whatsapp",
]


class Columns(Section):
    """The input's name for a column, where it is not one of the usual ones."""

    dialogue_id: str | None = None
    """The column that says which dialogue a row belongs to. Set this and the other `columns` only where yours has
    [no usual name](inputs.md#formats).
    """

    turn_index: str | None = None
    """The column that orders the turns: a number or a time. `none` keeps the order of the rows."""

    speaker: str | None = None
    """The column that says who spoke. `none` takes two speakers to alternate."""

    text: str | None = None
    """The column that holds what was said."""

    label: str | None = None
    """The column that holds your own sentiment label, for `sentiment.vote=given`."""

    role: str | None = None
    """The column that holds a role, such as `agent` or `customer`, or a flag that is true for the assistant."""

    sent_at: str | None = None
    """The column that holds the time of the turn."""

    messages: str | None = None
    """Where a row is a whole dialogue, the column that holds its list of messages."""

    post_id: str | None = None
    """In threads, the column that holds a post's own id."""

    parent_id: str | None = None
    """In threads, the column that holds the id of the post that it answers."""


class Ingest(Section):
    format: Format = "auto"
    """One of the [formats](inputs.md#formats). `auto` tells it from each file; also `--format`."""

    source: str | None = Field(default=None, min_length=1)
    """The name that the input is stored under, in `source`; also `--source`.

    Default: the file's or folder's name.
    """

    encoding: str = "utf-8"
    """The files' text encoding: any of Python's codecs, such as `cp1252` or `utf-16`."""

    columns: Columns = Columns()
    assistants: Several[str] = ()
    """The speakers who are [helpers](rises.md#roles), separated by commas. Their own mood does not count. `none` says
    that nobody is one.
    """

    keep: Several[str] = ()
    """Columns to store in `turns.attributes`, separated by commas."""

    day_first: bool | None = None
    """Whether dates have the day first: `true` puts `02/12/2026` in December.

    Default: told from the dates.
    """

    dialogue_from: Literal["column", "file", "folder"] = "column"
    """What groups rows into a chat: an id `column`, or each `file` or `folder`. The last two are cut into dialogues at
    long silences.
    """

    max_silence_hours: float | None = Field(default=None, gt=0)
    """A silence of more hours than this ends a dialogue. Once set, it applies to every input that is ordered by time.

    Default: 36, for channels only.
    """

    max_reject_share: float = Field(default=0.2, ge=0, le=1)
    """If more than this share of a run's rows are rejected, the run fails and stores nothing."""

    max_turn_chars: int = Field(default=100_000, gt=0)
    """A turn with more characters is rejected."""

    max_dialogue_turns: int = Field(default=10_000, gt=0)
    """A dialogue with more turns is rejected; a longer branch of a thread goes on as a new dialogue."""

    max_record_mb: int = Field(default=256, gt=0)
    """A file with a line of more MiB than this is refused, and so is a larger workbook."""

    @field_validator("encoding")
    @classmethod
    def _known_codec(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError as error:
            raise ValueError("not an encoding that Python knows") from error
