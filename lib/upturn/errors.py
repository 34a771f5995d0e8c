"""The one kind of error that is shown to the user as a line, with no traceback."""


class UpturnError(Exception):
    """Something the user can put right. The message says what, where, and what to do."""


def first_line(error: BaseException) -> str:
    """A library's message, cut down to fit inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
