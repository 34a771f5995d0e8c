"""Notes and progress bars, all on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

_console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
_LOG_SECONDS = 20


def note(message: str) -> None:
    _console.print(message)


@contextmanager
def working(title: str) -> Iterator[None]:
    """A spinner in a terminal; one line in a log."""
    if _console.is_terminal:
        with _console.status(title):
            yield
    else:
        note(f"{title}...")
        yield


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that reports more work done: a bar in a terminal, occasional lines in a log."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=_console, transient=True, speed_estimate_period=600)
    task = bar.add_task(title, total=total)
    if _console.is_terminal:
        with bar:
            yield lambda amount: bar.advance(task, amount)
        return

    logged = time.monotonic()
    note(f"{title}: 0 of {total:,}")

    def advance(amount: int) -> None:
        nonlocal logged
        bar.advance(task, amount)
        if bar.finished or time.monotonic() - logged >= _LOG_SECONDS:
            logged = time.monotonic()
            note(f"{title}: {int(bar.tasks[0].completed):,} of {total:,}")

    yield advance
