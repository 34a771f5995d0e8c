"""One line for whatever went wrong, out of the Java and Python traces that Spark wraps around it."""

import re

from upturn.errors import UpturnError, first_line

_OURS = re.compile(r"upturn\.errors\.UpturnError: (.+)")
_JAVA_CAUSE = re.compile(r"^(?:: |Caused by: )(?:[\w$]+\.)+([\w$]+(?:: .*)?)$", re.MULTILINE)
_PYTHON_CAUSE = re.compile(r"^[\w.]+(?:Error|Exception): .*$", re.MULTILINE)


def describe_failure(error: BaseException) -> str:
    if isinstance(error, UpturnError):
        return str(error)
    text = str(error)
    if ours := _OURS.search(text):
        return ours[1]
    if "Traceback (most recent call last)" in text and (causes := _PYTHON_CAUSE.findall(text)):
        return str(causes[-1])
    if causes := _JAVA_CAUSE.findall(text):
        return str(causes[0] if "FAILED_READ_FILE" in causes[0] else causes[-1])
    return first_line(error)
