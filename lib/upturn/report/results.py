"""A query's rows on standard output, as a table, CSV or JSON lines."""

import csv
import json
import re
import sys
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame, Row
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from upturn.progress import note
from upturn.spark.failures import plain_failures
from upturn.text.delimited import spreadsheet_text

_TABLE_ROWS = 1000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@plain_failures()
def print_result(result: DataFrame, output: str) -> None:
    if not result.columns:
        return
    if output == "table":
        _print_table(result)
        return
    # A partition at a time, so that the result need not fit in the driver's memory.
    rows = result.toLocalIterator(prefetchPartitions=True)
    if output == "jsonl":
        sys.stdout.writelines(_json(_plain(row)) + "\n" for row in rows)
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(result.columns)
        writer.writerows([_csv_cell(value) for value in row] for row in rows)


def _print_table(result: DataFrame) -> None:
    rows = result.limit(_TABLE_ROWS + 1).collect()
    table = Table(*(Column(Text(name), overflow="fold") for name in result.columns), box=box.SIMPLE_HEAD)
    for row in rows[:_TABLE_ROWS]:
        table.add_row(*(Text("NULL" if value is None else _CONTROL.sub(" ", _cell(value))) for value in row))
    console = Console()
    # In a pipe, a row stays on one line.
    (console if console.is_terminal else Console(width=100_000)).print(table)
    if len(rows) > _TABLE_ROWS:
        note(f"These are the first {_TABLE_ROWS:,} rows. --output csv or jsonl prints them all.")


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        value = value.asDict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _cell(value: Any) -> str:
    return _json(_plain(value)) if isinstance(value, Row | list | dict | bool) else str(value)


def _csv_cell(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return "" if value is None else _cell(value)
