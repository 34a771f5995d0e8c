"""`upturn sql` with no query: one Spark for many questions."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from upturn.errors import UpturnError
from upturn.machine import cache_folder

_HISTORY_LINES = 1000


def shell(run: Callable[[str], None]) -> None:
    """A mistake ends a script on standard input, and not a person's session."""
    if not sys.stdin.isatty():
        for statement in _statements("", ""):
            run(statement)
        return
    import readline

    # A question may quote someone, so only its asker may read the history.
    (history := cache_folder() / "sql_history").touch(0o600)
    with suppress(OSError):
        readline.read_history_file(history)
    readline.set_history_length(_HISTORY_LINES)
    print("End each statement with ;  SHOW TABLES lists the tables. Ctrl-D leaves.", file=sys.stderr)
    for statement in _statements("upturn> ", "     -> "):
        readline.write_history_file(history)
        try:
            run(statement)
        except (UpturnError, KeyboardInterrupt) as error:
            print(f"upturn: {str(error) or 'Interrupted.'}", file=sys.stderr)


def _statements(first_prompt: str, later_prompt: str) -> Iterator[str]:
    lines: list[str] = []
    with suppress(EOFError):
        while True:
            try:
                lines.append(input(later_prompt if lines else first_prompt))
            except KeyboardInterrupt:
                lines = []
                print(file=sys.stderr)
            statement = "\n".join(lines).strip()
            if statement.rstrip(";").lower() in ("exit", "quit"):
                return
            if statement.endswith(";") or not statement:
                lines = []
                yield from filter(None, [statement.rstrip(";")])
    yield from filter(None, ["\n".join(lines).strip()])
