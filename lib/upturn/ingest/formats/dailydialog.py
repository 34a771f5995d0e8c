"""`dailydialog`: a dialogue a line, each turn ended by `__eou__`."""

import re
from collections.abc import Iterable, Iterator

from upturn.ingest.entries import Entry

END_OF_TURN = "__eou__"
# The corpus is tokenised: `Well , I ’ m here .`
_CONTRACTION = re.compile(r"(?<=\w) ([’']) (?=(?:s|t|m|d|re|ve|ll|am|clock)\b)", re.IGNORECASE)
_SPACE_BEFORE_MARK = re.compile(r" (?=[,.?!;:]+(?: |$))")


def read(lines: Iterable[str]) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        if END_OF_TURN not in line:
            yield Entry(number, line, problem=f"no {END_OF_TURN} in the line")
            continue
        for turn in line.removesuffix(END_OF_TURN).split(END_OF_TURN):
            text = _SPACE_BEFORE_MARK.sub("", _CONTRACTION.sub(r"\1", " ".join(turn.split())))
            yield Entry(number, turn, text, str(number))
