"""What a table's definition is made of."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

FORMAT_VERSION = 2

# What `forget` has found to remove. pipeline/forget.py says how it finds each.
Trace = Literal["turn", "dialogue", "source", "post", "text", "call", "broken row"]


class Field(NamedTuple):
    name: str
    type: str
    comment: str


class Erase(NamedTuple):
    """Delete the rows whose `columns` name something forgotten or, given `blank`, set those columns to null."""

    trace: Trace
    columns: tuple[str, ...]
    blank: tuple[str, ...] = ()


class Rebuild(NamedTuple):
    """The table is made again from what is left, by this stage."""

    stage: Literal["transitions", "expand"]


class Keep(NamedTuple):
    why: str


@dataclass(frozen=True)
class Table:
    """To add a column, add its field at the end: older tables read as if it were null, and gain it at the next
    write.
    """

    name: str
    comment: str
    forgetting: tuple[Erase | Rebuild | Keep, ...]
    fields: tuple[Field, ...]

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]
