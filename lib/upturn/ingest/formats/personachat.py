"""`personachat`: numbered lines that start again at 1 for each dialogue, with two turns on each."""

import re
from collections.abc import Iterable, Iterator

from upturn.ingest.entries import Entry

PERSONA = re.compile(r"\d+\s(?:your|partner's)\spersona:", re.IGNORECASE)
EXCHANGE = re.compile(r"(\d+)[^\S\t]([^\t]*)\t([^\t]*)")
_NOBODY_OPENS = "__SILENCE__"


def read(lines: Iterable[str]) -> Iterator[Entry]:
    dialogue, previous = "1", 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if counter := re.match(r"\d+(?=\s)", line):
            if int(counter[0]) <= previous:
                dialogue = str(number)
            previous = int(counter[0])
        if exchange := EXCHANGE.match(line):
            # What follows the two turns is a list of wrong answers, for ranking tasks.
            for speaker, text in zip("AB", exchange.groups()[1:], strict=True):
                if text != _NOBODY_OPENS:
                    yield Entry(number, line, text, dialogue, speaker=speaker)
        elif not PERSONA.match(line):
            yield Entry(number, line, dialogue=dialogue, problem="not a numbered line with two turns")
