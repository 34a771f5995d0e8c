"""`text`: a turn a line, with blank lines between dialogues."""

from collections.abc import Iterable, Iterator

from upturn.ingest.entries import Entry


def read(lines: Iterable[str]) -> Iterator[Entry]:
    dialogue = None
    for number, line in enumerate(lines, 1):
        if text := line.strip():
            dialogue = dialogue or str(number)
            yield Entry(number, text, text, dialogue)
        else:
            dialogue = None
