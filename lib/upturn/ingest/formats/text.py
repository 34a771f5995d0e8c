"""`text`: a turn a line, with blank lines between dialogues."""

import re
from collections.abc import Iterable, Iterator

from upturn.ingest.entries import Entry

_DOCUMENT = re.compile(r"\s*<(\?xml|!doctype|html)", re.IGNORECASE)
_OTHER_KINDS = {
    "markup": re.compile(r"^\s*</?[a-zA-Z][\w:-]*[^<>]*>(?:.*>)?$"),
    "a log, or a chat with times in an unknown layout": re.compile(
        r"^\W?(?:\d{1,4}[/-]\d\d?[/-]\d{2,4}[ T,]|\w{3} +\d\d? \d\d:\d\d|\d\d?:\d\d(?::\d\d|\]| <)|\d+\.\d+\.\d+\.\d+ )"
        r"|^\W?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR)\b\W"
    ),
    "code or data": re.compile(
        r"^\s*(?:(?:def|class|function|for|if|elif|while|with) .*[:{]$"
        r"|(?:import|package) [\w.]+(?: as \w+|;)?$|from [\w.]+ import "
        r"|#(?:include|define|!/)|return [\w.\[(]\S*$|[\w.\[\]]+ ?[+:]?= ?\S"
        r"|[\w.]+\(.*\)$|\"[\w .-]+\": |[\]{}()\[,;]+$|(?:const|let|var) \w+ ?=)"
        r"|\w\);$|\) ?\{$"
    ),
}


def read(lines: Iterable[str]) -> Iterator[Entry]:
    dialogue = None
    for number, line in enumerate(lines, 1):
        if text := line.strip():
            dialogue = dialogue or str(number)
            yield Entry(number, text, text, dialogue)
        else:
            dialogue = None


def other_kind(head: list[str]) -> str | None:
    """What a file plainly is, if it is not talk."""
    lines = [line.rstrip() for line in head if line.strip()]
    if lines and _DOCUMENT.match(lines[0]):
        return "markup"
    counts = {kind: sum(bool(pattern.search(line)) for line in lines) for kind, pattern in _OTHER_KINDS.items()}
    return next((kind for kind, count in counts.items() if count >= max(0.4 * len(lines), 2)), None)
