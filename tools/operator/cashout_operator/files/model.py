"""What the reader is told about a file, and what it finds there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class Options:
    tz: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    encoding: str | None = None
    sheet: str | None = None
    reads_amount: bool = False
    """Whether `amount` is read as the old system's offer. Otherwise it is an unknown field."""


@dataclass(frozen=True)
class Number:
    """A workbook's number cell. Unlike a number in text, it has only one reading."""

    value: Decimal
    format: str

    def __str__(self) -> str:
        return f"{self.value:f}"


@dataclass(frozen=True)
class Unreadable:
    """A workbook's cell that no column can use."""

    shown: str
    why: str

    def __str__(self) -> str:
        return self.shown


@dataclass(frozen=True)
class Date:
    """A workbook's date or time cell, in ISO form."""

    text: str

    def __str__(self) -> str:
        return self.text


Cell = str | Number | Date | Unreadable
"""An empty cell is an empty string."""

Row = tuple[int, Sequence[Cell]]
"""A row's number, counted from 1 as a spreadsheet does, and its cells."""


class Table(NamedTuple):
    header: Row
    rows: Iterator[Row]


def quoted(cell: Cell) -> str:
    """Show a cell in a message."""
    text = str(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
