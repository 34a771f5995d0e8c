"""One line for whatever went wrong, out of the Java and Python traces that Spark wraps around it."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.logger import PySparkLogger

from upturn.errors import UpturnError, first_line
from upturn.locations import Location

_OURS = re.compile(r"upturn\.errors\.UpturnError: (.+)")
_JAVA_CAUSE = re.compile(r"^(?:: |Caused by: )(?:[\w$]+\.)+([\w$]+(?:: .*)?)$", re.MULTILINE)
_UNREAD_FILE = re.compile(r"FAILED_READ_FILE.*? reading file (\S+?)\.\s")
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
        unread = _UNREAD_FILE.search(text)
        return f"Cannot read {Location.from_spark(unread[1])}: {causes[-1]}" if unread else str(causes[-1])
    return first_line(error)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Raise Spark's failures as `UpturnError`, and keep PySpark from logging them as well."""
    loggers = [PySparkLogger.getLogger(f"{kind}QueryContextLogger") for kind in ("SQL", "DataFrame")]
    for logger in loggers:
        logger.addFilter(_nothing)
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j", "delta")):
            raise
        raise UpturnError(describe_failure(error)) from error
    finally:
        for logger in loggers:
            logger.removeFilter(_nothing)


def _nothing(record: logging.LogRecord) -> bool:
    return False
