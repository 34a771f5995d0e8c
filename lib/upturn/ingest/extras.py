"""What a row says of its turn beside the dialogue itself: the time, and the columns in `ingest.keep`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from upturn.errors import UpturnError
from upturn.ingest.columns import Layout
from upturn.ingest.entries import Row, as_id, as_text
from upturn.ingest.times import Time, read_time

_CLOCK = re.compile(r"\d\d?:\d\d")


class Extras:
    def __init__(self, layout: Layout, sample: Sequence[Row]) -> None:
        self._kept = layout.kept()
        self.time_columns = _time_columns(layout, [row.values for row in sample[:50] if not row.problem])
        layout.use("sent_at", next(iter(self.time_columns), None))

    def time(self, values: Mapping[str, Any]) -> Time | None:
        return _time(values, self.time_columns) if self.time_columns else None

    def attributes(self, values: Mapping[str, Any]) -> dict[str, str] | None:
        return attributes(values, self._kept)


def attributes(values: Mapping[str, Any], kept: Mapping[str, str]) -> dict[str, str] | None:
    return {name: text for name, key in kept.items() if (text := as_id(values.get(key)))} or None


def _time(values: Mapping[str, Any], columns: Sequence[str]) -> Time | None:
    return read_time(" ".join(as_text(values.get(key)) or "" for key in columns))


def _time_columns(layout: Layout, sample: Sequence[Mapping[str, Any]]) -> list[str]:
    """One column or, where the date and the time of day are apart, two."""
    if layout.chosen.sent_at:
        layout.find("sent_at")
    apart = layout.among(["date", "time"])
    is_apart = len(apart) == 2 and any(_CLOCK.match(as_text(values.get("time")) or "") for values in sample)
    ordering = [] if layout.chosen.sent_at or not layout.chosen.turn_index else layout.candidates("turn_index")
    for columns in [
        *[apart] * (is_apart and not layout.chosen.sent_at),
        *([key] for key in ordering + layout.candidates("sent_at")),
    ]:
        filled = [values for values in sample if as_text(values.get(columns[0]))]
        if filled and 2 * sum(_time(values, columns) is not None for values in filled) >= len(filled):
            return columns
    if layout.chosen.sent_at not in (None, "none") and sample:
        raise UpturnError(f"ingest.columns.sent_at is {layout.chosen.sent_at!r}, which holds no dates and times.")
    return []
