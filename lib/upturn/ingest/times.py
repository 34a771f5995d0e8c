"""Times in any usual spelling. One with no zone is taken as UTC."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from dateutil import parser

from upturn.errors import UpturnError
from upturn.ingest.entries import as_text

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:/.-])(\d\d?)([/.-]) ?(\d\d?)\2 ?\d{2,4}(?!\d)")
_HALF_OF_DAY = re.compile(r"\b([ap])\.? ?m\b\.?", re.IGNORECASE)
_DOTTED_CLOCK = re.compile(r"(?<= )(\d\d?)\.(\d\d)(?:\.(\d\d))?(?= [AP]M|$)", re.IGNORECASE)
_HOURS = {
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
}
_ZONES = {name: 3600 * hours for name, hours in _HOURS.items()}
_NO_DATE = datetime(1, 1, 1)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Time(NamedTuple):
    """2/3/2027 has two readings, 14/3/2027 has one, and any other spelling has the same one twice."""

    month_first: datetime | None
    day_first: datetime | None


def read_time(value: Any) -> Time | None:
    text = as_text(value)
    if not text or len(text) > 80:
        return None
    if _NUMBER.fullmatch(text) and len(text) != len("20270102"):
        moment = _from_number(float(text.replace(",", ".")))
        return Time(moment, moment) if moment else None
    with suppress(ValueError, OverflowError):
        return Time(moment := _in_utc(datetime.fromisoformat(text.removesuffix(" UTC"))), moment)
    return _spelled(text)


def _from_number(number: float) -> datetime | None:
    """Seconds since 1970, or thousandths of them and finer; or a spreadsheet's count of days."""
    if 30_000 < number < 60_000 and number % 1:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    seconds = next((number / unit for unit in (1, 1e3, 1e6, 1e9) if 3e8 < number / unit < 5e9), None)
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


@lru_cache(maxsize=4096)
def _spelled(text: str) -> Time | None:
    text = _HALF_OF_DAY.sub(r"\1m", " ".join(text.split()))
    text = _DOTTED_CLOCK.sub(lambda clock: ":".join(filter(None, clock.groups())), text)

    def parse(day_first: bool) -> datetime | None:
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            # dateutil follows POSIX, in which UTC+2 lies west.
            moment = parser.parse(
                re.sub(r"(?:UTC|GMT)(?=[+-])", "", text), default=_NO_DATE, dayfirst=day_first, tzinfos=_ZONES
            )
            return _in_utc(moment) if moment.year > 1900 else None
        return None

    if not (date := _DAY_AND_MONTH.search(text)) or date[2] == ".":
        # Nobody writes the month first with dots.
        found = Time(moment := parse(day_first=bool(date)), moment)
    else:
        found = Time(parse(False) if int(date[1]) <= 12 else None, parse(True) if int(date[3]) <= 12 else None)
    return found if any(found) else None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class DateEvidence(NamedTuple):
    """How many of some times can be read only one way, and how many both ways with different results."""

    only_month_first: int = 0
    only_day_first: int = 0
    either: int = 0

    @property
    def day_first(self) -> bool | None:
        return None if bool(self.only_day_first) == bool(self.only_month_first) else bool(self.only_day_first)


def is_day_first(own: DateEvidence, all_files: DateEvidence, chosen: bool | None, path: str) -> bool | None:
    """By the setting, the file's own column, or the files that came with it. None if nothing settles it."""
    if chosen is None and own.only_day_first and own.only_month_first:
        raise UpturnError(f"{path} has dates with the day first, and others with the month first. {DAY_FIRST_ADVICE}")
    return next(
        (answer for answer in (chosen, own.day_first, all_files.day_first) if answer is not None),
        None if own.either else False,
    )


DAY_FIRST_ADVICE = "Say which is right with --set ingest.day_first=true or false."
