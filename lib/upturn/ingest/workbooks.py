"""A spreadsheet workbook as the lines of a CSV file."""

import csv
import io
from collections.abc import Callable, Iterator

from upturn.errors import UpturnError, first_line

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def sheet_lines(content: bytes, is_header: Callable[[list[str]], bool]) -> Iterator[str]:
    """Each sheet that has the first known header, from there on; or else the first sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            [list(map(_cell, row)) for row in book.get_sheet_by_name(name).to_python(skip_empty_area=False)]
            for name in book.sheet_names
        ]
    except CalamineError as error:
        raise UpturnError(f"it is not a workbook that can be read: {first_line(error)}") from None
    found = [(rows, header) for rows in sheets if (header := next(filter(is_header, rows[:50]), None))]
    if any(list(filter(None, header)) != list(filter(None, found[0][1])) for _, header in found):
        raise UpturnError("its sheets hold dialogues under different headers. Save each as a file of its own.")
    (first, _), *others = found or [(next(filter(None, sheets), []), [])]
    csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(
        first + [row for rows, header in others for row in rows[rows.index(header) + 1 :]]
    )
    return iter(io.StringIO(text.getvalue(), newline="\n"))


def _cell(value: object) -> str:
    """A workbook keeps 15 digits of a number. A longer one stays in scientific notation, which shows it as rounded."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14e}"
    return str(value)
